"""What every layer uses: arrays, errors, limits, the core, notes and records."""
