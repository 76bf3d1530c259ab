"""Spelling a CPU's target for C compilers and for CMake."""
