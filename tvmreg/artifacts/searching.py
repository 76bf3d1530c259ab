"""Finding weights in a library by their bytes."""

import mmap

from tvmreg.base.arrays import Array, bytes_in

# Fewer bytes may stand anywhere by chance.
_TELLING = 32


class ByteFinder:
    """It is fast for arrays that come in the file's order."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self._data, self._place = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), 0

    def offset_of(self, array: Array) -> int | None:
        wanted = bytes_in(array).data
        for start in dict.fromkeys([self._place, 0]):
            if (found := self._data.find(wanted, start)) >= 0:
                self._place = found if array.nbytes > _TELLING else self._place
                return found
        return None
