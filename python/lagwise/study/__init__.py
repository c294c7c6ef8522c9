"""The simulation study of Rushworth (2018), with the default prior beside its five models."""
