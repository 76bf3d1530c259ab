"""Tensors as formulas of their indices. Nothing here needs TVM."""
