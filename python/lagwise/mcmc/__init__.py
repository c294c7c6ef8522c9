"""Running chains and judging them, whatever the model."""
