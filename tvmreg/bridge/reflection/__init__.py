"""Asking a TVM what it has. This runs in that TVM's Python, which may be 3.8 and lack tvmreg.

So these files import only the standard library and each other.
"""
