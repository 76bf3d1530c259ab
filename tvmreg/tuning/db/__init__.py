"""Tuning databases: reading them line by line, and writing new ones."""
