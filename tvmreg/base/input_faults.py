"""What a library's kernels find wrong in the values of a caller's input."""

from enum import IntEnum


class InputFault(IntEnum):
    """The numbers are the statuses of tvmreg_runtime.h."""

    INDEX = 2
    DIVISOR = 6

    @property
    def message(self) -> str:
        is_index = self is InputFault.INDEX
        return "an index is out of range" if is_index else "an integer is divided by 0"
