"""Figures. Each function reads a fit and returns a Matplotlib figure."""
