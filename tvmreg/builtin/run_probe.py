"""The child process that asks a driver: `python run_probe.py PROBE ANSWER LIBRARY...`.

A probe is a file with a function `devices`, which takes the loaded library. Neither it nor this
file imports tvmreg, so that the child starts quickly.
"""

import ctypes
import json
import os
import runpy
import sys


def ask(probe: str, libraries: list[str]) -> dict[str, object]:
    for name in libraries:
        try:
            library = ctypes.CDLL(name)
        except OSError:
            continue
        try:
            return {"devices": runpy.run_path(probe)["devices"](library)}
        except (AttributeError, ValueError) as error:  # The first is a function that it lacks.
            return {"error": f"{name}: {error}"}
    return {"devices": None}


if __name__ == "__main__":
    found = ask(sys.argv[1], sys.argv[3:])
    with open(sys.argv[2], "w", encoding="ascii") as answer:
        json.dump(found, answer)
    # Some drivers crash or hang while they are unloaded.
    os._exit(0)
