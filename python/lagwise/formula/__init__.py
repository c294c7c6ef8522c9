"""Reading a formula, and evaluating it on a table."""
