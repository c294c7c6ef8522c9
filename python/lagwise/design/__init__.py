"""From a table and a formula to the numbers that a sampler needs."""
