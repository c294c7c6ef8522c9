"""What a fit holds, and the tables made from it."""
