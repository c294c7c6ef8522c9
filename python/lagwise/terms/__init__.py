"""The terms that have a prior of their own. Each file that defines one is found by itself."""
