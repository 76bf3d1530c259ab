"""Loading TVM, and what differs between its releases.

Other layers hold TVM's modules and targets as opaque values, and bring them here or to `codegen/`.
"""
