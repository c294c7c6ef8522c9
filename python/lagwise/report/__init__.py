"""A fit in plain words, and as one HTML page."""
