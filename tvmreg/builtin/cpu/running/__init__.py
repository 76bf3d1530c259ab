"""What runs on a CPU, and emulating one."""
