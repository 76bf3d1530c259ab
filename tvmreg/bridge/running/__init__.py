"""Running real modules: the reference on this machine, and an artifact here or on a device."""
