"""GPUs in a browser."""
