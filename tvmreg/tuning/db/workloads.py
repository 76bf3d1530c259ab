"""Workloads. They stay opaque: only their writer and their identity are read."""

import base64
import hashlib
import json
from typing import NamedTuple

from tvmreg.base.data import Json
from tvmreg.base.findings import refusal
from tvmreg.base.wording import show
from tvmreg.tuning.db.lines import ERRORS, JsonLine
from tvmreg.tuning.graphs import MALFORMED, Graph

# TVM's hash passes over names and places in source files.
_NO_STRUCTURE = {"", "None", "String", "Span", "SequentialSpan", "SourceName", "int", "Source"}


class Workload(NamedTuple):
    """Two that share one of their `marks` are the same."""

    line: int
    text: str
    version: str
    release: int | None
    marks: tuple[bytes, ...]


def read_workload(entry: JsonLine) -> Workload:
    """Raises ConfigError."""
    stated_hash, encoded = _split(entry.data)
    if not (stated_hash.isascii() and stated_hash.isdigit()):
        raise refusal("bad-workload", f"the hash {show(stated_hash)} is no decimal number")
    try:
        raw = base64.b64decode(encoded, validate=True)
    except ValueError:
        raise refusal("bad-workload", "the module is not valid base64") from None
    size, body = int.from_bytes(raw[:8], "little"), raw[8:]
    if size != len(body):
        message = f"the module has {len(body):,} bytes, but its header says {size:,}"
        raise refusal("bad-workload", message)
    try:
        graph = Graph(body.decode(errors=ERRORS), "IRModule")
    except ValueError as error:
        raise refusal("bad-workload", f"the module is damaged: {error}") from None
    try:
        # The hash can differ between machines, and the bytes between modules that TVM holds equal.
        # So it is the same bytes, or the same hash over the same outline.
        outline = [stated_hash, sorted({_feature(graph, node) for node in range(len(graph.nodes))})]
        marks = (digest([graph.root, graph.nodes, graph.arrays]), digest(outline))
    except MALFORMED:
        raise refusal("bad-workload", "the module is damaged: a node is malformed") from None
    return Workload(entry.line, entry.text, graph.version, graph.release, marks)


def _split(data: Json) -> tuple[str, str]:
    match data:
        case [str(stated_hash), str(encoded)]:
            return stated_hash, encoded
    raise refusal("bad-workload", f"expected [hash, module] as text, got {show(data)}")


def _feature(graph: Graph, node: int) -> str:
    """A node's sort, with a constant's value. Traces find blocks by name, so that counts too."""
    sort = graph.sort(node)
    if sort in ("Block", "SBlock"):
        return f"{sort} {graph.data(graph.field(node, 'name_hint'))}"
    if sort == "IntImm":
        return f"{sort} {graph.number(node)}"
    if sort == "FloatImm":
        return f"{sort} {graph.data(node)['value']}"
    return "" if sort in _NO_STRUCTURE else sort


def digest(data: object) -> bytes:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).digest()[:16]


class Numbering:
    """Gives each distinct workload a number from 0."""

    def __init__(self) -> None:
        self.distinct: list[Workload] = []
        self._numbers: dict[bytes, int] = {}

    def add(self, workload: Workload) -> int:
        known = (self._numbers[mark] for mark in workload.marks if mark in self._numbers)
        number = next(known, len(self.distinct))
        if number == len(self.distinct):
            self.distinct.append(workload)
        for mark in workload.marks:
            self._numbers.setdefault(mark, number)
        return number
