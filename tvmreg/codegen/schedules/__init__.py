"""The pipeline `cpu`, which writes fast kernels by rules.

It reads TVM's plain kernels as formulas (formulas/), fuses those and lays out their tensors
(graph/), and writes vector code for them (kernels/). pipeline.py is the way in.
"""
