"""NVIDIA GPUs: the kinds `cuda`, `nvptx` and `cuda_host`, their rules, detector and nvcc."""
