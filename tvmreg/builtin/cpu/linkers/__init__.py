"""The linkers."""
