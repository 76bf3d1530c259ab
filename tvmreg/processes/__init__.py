"""Child processes, outside programs, and the cores that they may use."""
