from helpers import tvm_with_the_extra_build as tvm  # noqa: F401
