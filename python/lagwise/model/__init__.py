"""From a table and a formula to the rows and terms of a model."""
