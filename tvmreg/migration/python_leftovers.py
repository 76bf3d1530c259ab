"""Code that holds no old target, and yet fails or gives wrong numbers with today's TVM."""

import ast
from contextlib import suppress

import libcst as cst

from tvmreg.migration.converting import SpecConverter
from tvmreg.migration.python_editor import Editor
from tvmreg.migration.python_module import PythonModule, literal, method_of
from tvmreg.migration.tvm_functions import DEVICE


def report_leftovers(
    converter: SpecConverter, module: PythonModule, editor: Editor, mended: set[cst.Call]
) -> None:
    """`mended` are the calls of tvm.device() that have been rewritten."""
    texts = {
        target.target.value: node.value
        for node in module.parent
        if isinstance(node, cst.Assign) and _is_text_of_a_value(module, node.value)
        for target in node.targets
        if isinstance(target.target, cst.Name)
    }
    for node in module.parent:
        if isinstance(node, cst.Dict):
            _report_wrong_abi(converter, module, editor, node)
        elif isinstance(node, cst.Call) and node.args and node not in mended:
            given = node.args[0].value
            given = texts.get(given.value, given) if isinstance(given, cst.Name) else given
            is_of_a_target = "target" in module.source(given).lower()
            is_device = DEVICE.fullmatch(module.dotted(node.func)) or (
                method_of(node) == "device" and is_of_a_target
            )
            if is_device and _is_text_of_a_value(module, given):
                message = "device() gets the text of what may be a Target, which it no longer reads"
                editor.leave(node, message, "For a Target, pass target.get_target_device_type().")


def _is_text_of_a_value(module: PythonModule, node: cst.BaseExpression) -> bool:
    match node:
        case cst.Call(func=cst.Attribute(value=template, attr=cst.Name(value="format"))):
            return literal(template) in ("{}", "{0}")
        case cst.Call(func=function):
            return module.dotted(function) in ("str", "repr", "format")
        case cst.BinaryOperation(left=template, operator=cst.Modulo()):
            return literal(template) == "%s"
        case cst.FormattedString(parts=[cst.FormattedStringExpression()]):
            return True
    return isinstance(node, cst.Attribute) and module.source(node).endswith(".kind.name")


def _report_wrong_abi(
    converter: SpecConverter, module: PythonModule, editor: Editor, node: cst.Dict
) -> None:
    keys = {literal(each.key) for each in node.elements if isinstance(each, cst.DictElement)}
    if keys >= {"kind", "mtriple"}:
        with suppress(ValueError, SyntaxError, TypeError):
            table = {**ast.literal_eval(module.source(node)), "host": None}
            for repair in converter.with_the_right_abi(table)[1]:
                if repair.code == "short-triple":
                    hint = "Write that into the target, or TVM gives wrong numbers."
                    editor.leave(node, repair.message, hint)
