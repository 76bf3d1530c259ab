"""Reading the JSON tables that ship in a `data` folder beside a module."""

import json
import os
from functools import cache
from typing import Any


@cache
def table_beside(module_file: str, name: str) -> Any:
    with open(os.path.join(os.path.dirname(module_file), "data", f"{name}.json"), "rb") as file:
        return json.load(file)
