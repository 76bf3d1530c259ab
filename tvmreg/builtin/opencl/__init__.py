"""GPUs through OpenCL: the kind `opencl`, its rules and its detector."""
