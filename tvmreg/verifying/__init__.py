"""Running an artifact's own bytes, and comparing its numbers with a reference."""
