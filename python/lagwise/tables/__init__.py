"""A caller's table: its columns, levels, dates and calendar."""
