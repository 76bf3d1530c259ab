"""The object graphs in which TVM saves workloads and index maps. Each release has its own."""

import json
import re
from typing import Any

from tvmreg.base.data import Json
from tvmreg.base.releases import minor
from tvmreg.base.wording import printable

# What goes wrong in walking JSON that has another shape than TVM writes.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class Graph:
    """Nodes refer to each other by position. Raises ValueError unless the root is of this sort.

    What a node holds is TVM's to choose, so it has no type here: callers catch MALFORMED.
    """

    def __init__(self, text: str, sort: str) -> None:
        try:
            graph = json.loads(text, strict=False)
            # Up to TVM 0.21 the keys had other names, and each number was text.
            self._is_old = "root_index" not in graph
            self.root: int = graph["root" if self._is_old else "root_index"]
            self.nodes: list[Any] = graph["nodes"]
            self.arrays: Json = graph.get("b64ndarrays")
            key = "type_key" if self._is_old else "type"
            self.sorts = [node[key].rpartition(".")[2] for node in self.nodes]
            about = graph.get("attrs" if self._is_old else "metadata") or {}
            self.version = printable(about.get("tvm_version", ""), 40)
            found = self.sort(self.root)
        except MALFORMED:
            raise ValueError("it is not one of TVM's object graphs") from None
        if found != sort:
            raise ValueError(f"it holds {printable(found) or 'nothing'}, not an {sort}")
        self.release = minor(re.sub(r"^(0\.[0-9]+).*", r"\1", self.version))

    def sort(self, node: int) -> str:
        """The node's class, less its namespace, which releases rename."""
        if type(node) is not int or node < 0:
            raise LookupError
        return str(self.sorts[node])

    def data(self, node: int) -> Any:
        """A string's text, a list's nodes or an object's fields."""
        held = self.nodes[node]
        for key in ("data", "attrs", "repr_str"):
            if key in held:
                return held[key]
        return []

    def field(self, node: int, name: str) -> int:
        """The node that a field refers to."""
        return int(self.data(node)[name])

    def number(self, node: int) -> Any:
        """An IntImm's value. TVM 0.27 gives it a node of its own."""
        value = self.field(node, "value")
        refers = 0 <= value < len(self.sorts) and self.sorts[value] == "int"
        return self.data(value) if refers else value

    def dtype(self, node: int) -> str:
        fields = self.data(node)
        if "dtype" not in fields:
            fields = self.data(fields["ty"])
        return str(fields["dtype"])
