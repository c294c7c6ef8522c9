"""The hierarchical model of many sites' curves."""
