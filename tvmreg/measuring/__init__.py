"""Timing a library on real hardware, and tuning its kernels there."""
