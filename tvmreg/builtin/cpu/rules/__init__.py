"""The checks and repairs of a CPU's target."""
