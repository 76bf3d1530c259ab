"""Reading an expression that makes a string, and writing one that makes JSON in its place."""

import ast
import json
import re
from typing import Literal, NamedTuple

import libcst as cst

from tvmreg.base.findings import refusal
from tvmreg.base.wording import show
from tvmreg.migration.converting import LEFT, SpecConverter
from tvmreg.migration.python_module import PythonModule, literal, method_of

# Stands in a template's text for a value that is known only at run time.
HOLE = "\0"
PUT_TOGETHER = "this target string is put together at run time"
AS_DICT = 'Write a dict, as in {"kind": "llvm", "mcpu": cpu}.'

_PERCENT_FIELD = re.compile(r"%%|%(?:\(\w*\))?[-+ #\d.]*[a-zA-Z]")
_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{[^{}]*\}")
# A field that writes its value as it is: without repr, padding or its own name.
_PLAIN_FIELD = re.compile(r"%(\(\w*\))?[sdi]|\{(?!\{)[^!:#\\\r\n]*(?<![=\s])(!s|:d)?\}")
# Text right before a value, as in `-mcpu=skylake{more}`, suggests that the value has more options.
_OPTION_WITH_A_HOLE = re.compile(rf"\s+--?([\w-]+)=([\w.-]*[_-]|gfx|){HOLE}([\w.+-]*)(?!\S)")


class Template(NamedTuple):
    """A string that the expression `whole` makes. A rewrite takes the place of `written`."""

    whole: cst.BaseExpression
    written: cst.BaseExpression
    text: str
    # The source of each hole, such as `%s` or `{cpu}`.
    fields: list[str]
    style: Literal["f", "%", "format"] = "f"


def template_at(module: PythonModule, node: cst.CSTNode) -> Template | None:
    """For a string, an f-string, a sum with strings, or a string with `%` or `.format()`."""
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Modulo):
        return _formatted(node, node.left, _PERCENT_FIELD, "%")
    if isinstance(node, cst.Call) and method_of(node) == "format":
        assert isinstance(node.func, cst.Attribute)
        return _formatted(node, node.func.value, _FORMAT_FIELD, "format")
    if isinstance(node, cst.BaseString) or is_sum(node):
        assert isinstance(node, cst.BaseExpression)
        fields: list[str] = []
        return Template(node, node, _joined(module, node, fields), fields)
    return None


def is_sum(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Add)


def _formatted(
    whole: cst.BaseExpression,
    string: cst.BaseExpression,
    pattern: re.Pattern[str],
    style: Literal["%", "format"],
) -> Template | None:
    fields = []

    def hole(found: re.Match[str]) -> str:
        if found[0] in ("%%", "{{", "}}"):
            return found[0][0]
        fields.append(found[0])
        return HOLE

    text = literal(string)
    if not isinstance(text, str):
        return None
    return Template(whole, string, pattern.sub(hole, text), fields, style)


def _joined(module: PythonModule, node: cst.CSTNode, fields: list[str]) -> str:
    """The text, with the source of each hole added to `fields`."""
    if isinstance(text := literal(node), str):
        return text
    if isinstance(node, cst.ConcatenatedString) or is_sum(node):
        assert isinstance(node, cst.ConcatenatedString | cst.BinaryOperation)
        return _joined(module, node.left, fields) + _joined(module, node.right, fields)
    if not isinstance(node, cst.FormattedString):
        fields.append("{" + module.source(node) + "}")
        return HOLE
    text = ""
    for part in node.parts:
        if isinstance(part, cst.FormattedStringText):
            # The space keeps a final backslash or quote from the closing quote.
            quoted = f"{node.prefix.replace('f', '')}{node.quote}{part.value} {node.quote}"
            text += ast.literal_eval(quoted)[:-1].replace("{{", "{").replace("}}", "}")
        else:
            fields.append(module.source(part))
            text += HOLE
    return text


def json_source(converter: SpecConverter, template: Template) -> str:
    """Source for `written` that makes JSON, if each hole is in an option's value.

    Raises ConfigError.
    """
    options = _OPTION_WITH_A_HOLE.findall(template.text)
    known = _OPTION_WITH_A_HOLE.sub("", template.text)
    has_plain_fields = all(_PLAIN_FIELD.fullmatch(f) and "'''" not in f for f in template.fields)
    if HOLE in known or len(options) != len(template.fields) or not has_plain_fields:
        raise refusal(LEFT, PUT_TOGETHER, AS_DICT)
    table = converter.convert(known, is_partial=True).table
    names = set(table)
    text = json.dumps(table).removesuffix("}")
    for name, before, after in options:
        option = converter.option_of(known, name)
        type_name = option.type_name if option and option.name not in names else None
        if option and type_name == "str":
            text += f', "{option.name}": "{before}{HOLE}{after}"'
        elif option and type_name == "int" and not before + after:
            text += f', "{option.name}": {HOLE}'
        else:
            raise refusal(LEFT, f"the value of {show(name)} is known only at run time", AS_DICT)
        names.add(option.name)
    return _source(text + "}", template)


def _source(text: str, template: Template) -> str:
    text = text.replace("\\", "\\\\").replace("'", "\\'")
    if template.style == "%":
        text = text.replace("%", "%%")
    else:
        text = text.replace("{", "{{").replace("}", "}}")
    fields = iter(template.fields)
    text = re.sub(HOLE, lambda _: next(fields), text)
    # Before Python 3.12, a field cannot hold the quote that ends its f-string.
    quote = "'''" if "'" in "".join(template.fields) else "'"
    return ("f" if template.style == "f" else "") + quote + text + quote
