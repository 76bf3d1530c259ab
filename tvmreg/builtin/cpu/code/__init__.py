"""What shapes a CPU's code: its pipeline, its vector unit, and the helpers that it calls."""
