"""What a machine has, and whether code runs on it."""
