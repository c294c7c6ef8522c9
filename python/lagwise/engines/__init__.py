"""From a design to draws in the user's units, through the C++ core."""
