"""What a manifest says of a library that has a C header. docs/file-formats.md has the keys."""

from typing import TypedDict


class CKernel(TypedDict):
    """Each of its `arguments` is a tensor's shape, or a number that is built in."""

    name: str
    arguments: list[list[int] | int | float]
    scratch: int


class CInterface(TypedDict):
    """`name` starts the names of the C functions, and `function` is the model's behind them."""

    name: str
    function: str
    workspaces: list[int]
    weights: list[int]
    most_live: int
    kernels: list[CKernel]
