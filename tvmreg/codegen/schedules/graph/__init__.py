"""From the kernels of a model to the tensors that are stored: folding, fusing and layouts."""
