"""Rewriting the old targets in one Python module. The module is parsed, never run."""

import json
import re
from collections.abc import Callable

import libcst as cst

from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import show
from tvmreg.migration.converting import SpecConverter, is_joint, source_of
from tvmreg.migration.edits import Changes
from tvmreg.migration.other_text import old_targets_in
from tvmreg.migration.python_constructors import ConstructorRewriter
from tvmreg.migration.python_editor import Editor
from tvmreg.migration.python_leftovers import report_leftovers
from tvmreg.migration.python_module import PythonModule, keyword_of, literal, method_of
from tvmreg.migration.python_steps import Doubt, TargetUses
from tvmreg.migration.python_strings import (
    AS_DICT,
    HOLE,
    PUT_TOGETHER,
    Template,
    is_sum,
    json_source,
    template_at,
)
from tvmreg.migration.python_uses import Follower
from tvmreg.migration.tvm_functions import TARGET

_JOINING = (cst.AugAssign, cst.BinaryOperation, cst.FormattedString)


def changes_in_python(
    converter: SpecConverter, text: str, used_elsewhere: Callable[[str], str | None]
) -> Changes:
    """Raises SyntaxError. See Follower for `used_elsewhere`."""
    try:
        module = PythonModule(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, NotImplementedError) as error:
        raise SyntaxError(str(error).partition("\n")[0]) from None
    editor = Editor(module)
    constructors = ConstructorRewriter(converter, module, editor)
    for node in module.parent:
        if isinstance(node, cst.Name | cst.Attribute):
            constructors.visit(node)
    for node in module.parent:
        if isinstance(node, cst.ImportFrom):
            constructors.mend_import(node)
    _StringRewriter(converter, module, editor, Follower(converter, module, used_elsewhere)).run()
    return editor.changes


class _StringRewriter:
    def __init__(
        self, converter: SpecConverter, module: PythonModule, editor: Editor, follower: Follower
    ) -> None:
        self._converter = converter
        self._module = module
        self._editor = editor
        self._follower = follower
        # Expressions that were rewritten or reported. Their parts need no second look.
        self._settled: set[cst.CSTNode] = set()
        self._mended_devices: set[cst.Call] = set()
        self._templates = self._all_templates()
        # A value such as "skylake -mattr=+avx2" would end up inside one option.
        self._value_with_options = next(filter(self._is_value_with_options, self._templates), None)

    def _all_templates(self) -> list[Template]:
        templates = []
        for node, parent in self._module.parent.items():
            is_part = isinstance(parent, cst.ConcatenatedString) or (
                is_sum(node) and is_sum(parent)
            )
            is_docstring = isinstance(parent, cst.Expr)
            if not is_part and not is_docstring and (found := template_at(self._module, node)):
                templates.append(found)
        return templates

    def _is_value_with_options(self, template: Template) -> bool:
        is_option_next = re.match(rf"[\w.+,-]*\s+{self._converter.option}=", template.text)
        is_part = is_sum(self._module.parent[template.whole])
        return bool(is_option_next) and not is_part and not self._converter.is_old(template.text)

    def run(self) -> None:
        for template in self._templates:
            outer = [template.whole, *self._module.ancestors(template.whole)]
            if self._settled.isdisjoint(outer) and self._visit(template):
                self._settled.add(template.whole)
        report_leftovers(self._converter, self._module, self._editor, self._mended_devices)

    def _visit(self, template: Template) -> bool:
        """Rewrite or report an old target. Says whether the string is one."""
        text, node = template.text, template.whole
        if is_joint(text.replace(HOLE, "%s")):
            return self._report_joint(node)
        if not self._converter.is_suspect(text.replace(HOLE, "x")):
            return False
        uses = self._follower.uses(node)
        is_old = self._converter.is_old(text)
        if uses.is_target and not self._converter.is_current(text) and not self._is_part(node):
            is_old = True
        if is_old and template.fields:
            self._rewrite_template(template, uses)
            return True
        if is_old:
            return self._rewrite_literal(template, uses)
        return self._report_part(template, uses) or self._report_command(template, uses)

    def _is_given_to_target(self, node: cst.CSTNode) -> bool:
        argument = self._module.parent[node]
        call = self._module.parent[argument]
        if not isinstance(call, cst.Call) or not isinstance(argument, cst.Arg):
            return False
        function = self._module.dotted(call.func)
        return bool(TARGET.fullmatch(function)) or function == "tvm.target.create"

    def _rewrite_literal(self, template: Template, uses: TargetUses) -> bool:
        old, node = template.text, template.whole
        try:
            converted = self._converter.convert(old)
        except ConfigError as error:
            # With nothing else to go by, "c -o main" is a command.
            if not uses.is_target and not re.search("=|--|,", old):
                return self._report_part(template, uses)
            self._editor.leave_refused(node, error)
            return True
        self._editor.warn_of_rules(node, converted)
        new = json.dumps(converted.table)
        doubts = list(uses.doubts)
        for comparison in uses.comparisons:
            if comparison.answer(old) != comparison.answer(new):
                doubts.append(Doubt(comparison.node, "is compared"))
        if self._is_given_to_target(node):
            self._replace(template, self._as_dict(node, converted.table), uses, doubts)
        else:
            self._replace(template, ascii(new), uses, doubts)
        return True

    def _as_dict(self, node: cst.CSTNode, table: Table) -> str:
        quote = re.search("['\"]", self._module.source(node))
        return source_of(table, quote[0] if quote else '"')

    def _rewrite_template(self, template: Template, uses: TargetUses) -> None:
        try:
            new = json_source(self._converter, template)
        except ConfigError as error:
            self._editor.leave_refused(template.whole, error)
            return
        doubts = uses.doubts + [Doubt(found.node, "is compared") for found in uses.comparisons]
        if self._value_with_options:
            doubts.append(
                Doubt(self._value_with_options.whole, "may get more options from a value")
            )
        self._replace(template, new, uses, doubts)

    def _replace(self, template: Template, new: str, uses: TargetUses, doubts: list[Doubt]) -> None:
        shown = show(template.text.replace(HOLE, "..."))
        hint = f"If it is only ever a target, write {new}"
        for call in uses.devices:
            if call not in self._mended_devices and not self._can_mend_device(call):
                doubts.append(Doubt(call, "is used as a device's name"))
        if doubts:
            node, what = min(doubts, key=lambda doubt: self._module.span(doubt.node))
            code = show(" ".join(self._module.source(node).split()))
            self._editor.leave(
                template.whole, f"{shown} is an old target, but {what}: {code}", hint
            )
        elif not uses.is_target:
            self._editor.leave(template.whole, f"{shown} is not seen to reach TVM", hint)
        elif self._editor.replace(template.written, new):
            for call in uses.devices:
                self._mend_device(call)

    def _can_mend_device(self, call: cst.Call) -> bool:
        return self._tvm_in(call) is not None and self._editor.can_replace(call.args[0].value)

    def _tvm_in(self, call: cst.Call) -> str | None:
        """How the call spells `tvm`. That name is sure to be defined there."""
        root = call.func
        while isinstance(root, cst.Attribute):
            root = root.value
        return self._module.source(root) if self._module.dotted(root) == "tvm" else None

    def _mend_device(self, call: cst.Call) -> None:
        """tvm.device() reads a string's first word, which JSON lacks."""
        if call not in self._mended_devices:
            self._mended_devices.add(call)
            value = call.args[0].value
            target = f"{self._tvm_in(call)}.target.Target({self._module.source(value)})"
            self._editor.replace(value, f"{target}.get_target_device_type()")

    def _is_part(self, node: cst.CSTNode) -> bool:
        return self._whole_around(node) is not node

    def _whole_around(self, node: cst.CSTNode) -> cst.CSTNode:
        """The `+=`, `join()`, f-string or operation that makes a longer string of this one."""
        whole = node
        for parent in self._module.ancestors(node):
            is_joined = isinstance(parent, cst.Call) and method_of(parent) == "join"
            if is_joined or isinstance(parent, cst.BinaryOperation | cst.FormattedString):
                whole = parent
            elif isinstance(parent, cst.AugAssign):
                return parent
            elif not isinstance(parent, cst.Element | cst.List | cst.Tuple | cst.Arg | cst.IfExp):
                break
        return whole

    def _report_part(self, template: Template, uses: TargetUses) -> bool:
        """Report options, or a kind and a space, that are joined into a target."""
        text = template.text
        has_option = re.search(self._converter.option, text)
        if not has_option and not self._converter.is_old(text, complete=False):
            return False
        whole = self._whole_around(template.whole)
        if whole is not template.whole or text.startswith(HOLE):
            longer_strings = [whole]
        else:
            # It goes through a variable, as in `more = " -mcpu=skylake"` and `"llvm" + more`.
            around = [self._whole_around(doubt.node) for doubt in uses.doubts]
            longer_strings = [node for node in around if isinstance(node, _JOINING)]
        if not any(self._is_a_target(node, by_name=bool(has_option)) for node in longer_strings):
            return False
        self._settled.add(whole)
        self._editor.leave(whole, PUT_TOGETHER, AS_DICT)
        return True

    def _report_joint(self, node: cst.CSTNode) -> bool:
        """Report a target such as `" ".join(words)` or `f"{kind} {options}"`."""
        parent = self._module.parent[node]
        if isinstance(parent, cst.Attribute) and parent.attr.value == "join":
            node = self._module.parent[parent]
        elif literal(node) is not None:
            return False
        if not self._follower.uses(node).is_target:
            return False
        self._settled.add(node)
        self._editor.leave(node, PUT_TOGETHER, AS_DICT)
        return True

    def _is_a_target(self, joined: cst.CSTNode, by_name: bool) -> bool:
        """Whether it reaches TVM, or with `by_name`, a variable that is named as a target."""
        uses = self._follower.uses(joined.value if isinstance(joined, cst.AugAssign) else joined)
        names = [held.variable.name for held in uses.holders]
        if isinstance(joined, cst.AugAssign):
            names.append(self._module.source(joined.target))
        return uses.is_target or (by_name and "target" in " ".join(names).lower())

    def _report_command(self, template: Template, uses: TargetUses) -> bool:
        """Report a target inside a longer text, such as a command line."""
        parent = self._module.parent[template.whole]
        is_help = isinstance(parent, cst.Arg) and keyword_of(parent) == "help"
        is_only_shown = uses == TargetUses()
        remarks = old_targets_in(self._converter, template.text.replace(HOLE, "$x"))
        if is_help or is_only_shown or not remarks:
            return False
        self._editor.leave(template.whole, "this text holds an old target", remarks[0].finding.hint)
        return True
