"""Old targets in text that is not Python, such as a shell script. They are only reported."""

import json
import re

from tvmreg.base.findings import ConfigError, Finding
from tvmreg.base.wording import show
from tvmreg.migration.constructors import CONSTRUCTORS
from tvmreg.migration.converting import LEFT, SpecConverter
from tvmreg.migration.edits import Remark

_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_NAMED_TARGET = r"""(?i:target)\w{0,40}[\s=:?(\\"']{1,6}"""
_LIST = re.compile(rf"{_NAMED_TARGET}([\w-]+(?:,[\w-]+)+)")
_CONSTRUCTOR = re.compile(rf"\btvm\.target\.(?:target\.)?(?:{'|'.join(CONSTRUCTORS)})\(")
# tvmreg itself takes option strings.
_OUR_COMMAND = re.compile(r"(?<![\w-])tvmreg\s")


def old_targets_in(converter: SpecConverter, text: str) -> list[Remark]:
    """Each language has its own rules for quotes, so no rewrite would be sure."""
    remarks = []
    for line in re.finditer(r"[^\r\n]+", text):
        if not line[0].lstrip().startswith("#") and not _OUR_COMMAND.search(line[0]):
            for column, finding in _in_line(converter, line[0].rstrip()):
                remarks.append(Remark(line.start() + column, finding))
    return remarks


def _in_line(converter: SpecConverter, line: str) -> list[Remark]:
    remarks = []
    for found in _QUOTED.finditer(line):
        if converter.is_old(found[2]):
            remarks.append(Remark(found.start(), _on_whole(converter, found[2])))
    if remarks:
        return remarks
    for found in _LIST.finditer(line):
        if converter.is_old(found[1]):
            return [Remark(found.start(1), _on_whole(converter, found[1]))]
    column = _start_of_one(converter, line)
    if column is None:
        return []
    message, hint = "an old target starts here", 'Write it as {"kind": ..., "mcpu": ...}.'
    return [Remark(column, Finding(LEFT, "error", message, hint))]


def _start_of_one(converter: SpecConverter, line: str) -> int | None:
    """In `--target llvm -o out`, the shell ends the target at the space. That is no old one."""
    if constructor := _CONSTRUCTOR.search(line):
        return constructor.start()
    for found in re.finditer(rf"{_NAMED_TARGET}{converter.kind}\\?\s+(?:\$|--?[a-z]|\\$)", line):
        if re.search(r"""["'(\\:]""", found[0]):
            return found.start()
    for found in re.finditer(rf"{converter.kind}\s+{converter.option}", line):
        before = line[max(found.start() - 50, 0) : found.start()]
        if not re.search(r"(?<!\S)--?\w[\w-]*[= ]+$", before):
            return found.start()
    return None


def _on_whole(converter: SpecConverter, old: str) -> Finding:
    return Finding(LEFT, "error", f"{show(old)} is an old target string", _hint(converter, old))


def _hint(converter: SpecConverter, old: str) -> str:
    if "$" in old:
        return 'Write it as JSON, as in {"kind": "llvm", "mcpu": ...}.'
    try:
        table = converter.convert(old).table
    except ConfigError as error:
        return error.findings[0].hint or error.findings[0].message
    return f"Write it as JSON: {json.dumps(table)}"
