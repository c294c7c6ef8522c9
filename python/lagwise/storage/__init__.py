"""Saving and loading: one netCDF file, with no pickle."""
