"""Following a string from variable to variable, to all that a module does with it."""

import re
from collections.abc import Callable

import libcst as cst
from libcst import metadata

from tvmreg.base.wording import printable
from tvmreg.migration.converting import SpecConverter
from tvmreg.migration.python_module import PythonModule, PythonVariable, literal, method_of
from tvmreg.migration.python_steps import Held, Holder, StepFinder, TargetUses


class Follower:
    """`used_elsewhere` names other code that may use a name of this module, if there is any."""

    def __init__(
        self,
        converter: SpecConverter,
        module: PythonModule,
        used_elsewhere: Callable[[str], str | None],
    ) -> None:
        self._converter = converter
        self._module = module
        self._used_elsewhere = used_elsewhere
        self._direct_uses: dict[Held, TargetUses] = {}
        self._all_uses: dict[Held, TargetUses] = {}
        self._parsing_calls: list[cst.Call] = []
        # The scopes whose variables a call such as locals() can read, with that call.
        self._exposed: dict[metadata.Scope, cst.Call] = {}
        for node in module.parent:
            if isinstance(node, cst.Call):
                self._note(node)

    def _note(self, call: cst.Call) -> None:
        if re.fullmatch(r"parse_(known_)?(intermixed_)?args", method_of(call) or ""):
            self._parsing_calls.append(call)
        if not isinstance(call.func, cst.Name):
            return
        name, scope = call.func.value, self._module.scope(call)
        if name in ("locals", "eval", "exec") or (name == "vars" and not call.args):
            self._exposed[scope] = call
        if name in ("globals", "eval", "exec"):
            self._exposed[scope.globals] = call

    def uses(self, node: cst.CSTNode) -> TargetUses:
        steps = StepFinder(self._module)
        steps.follow(node)
        uses = self._with_parsed_arguments(steps, node)
        for held in uses.holders:
            _add(uses, self._uses_through(held))
        return uses

    def _uses_through(self, first: Held) -> TargetUses:
        if first not in self._all_uses:
            total = TargetUses()
            waiting, seen = [first], {first}
            while waiting:
                uses = self._uses_of(waiting.pop())
                _add(total, uses)
                for held in uses.holders:
                    if held not in seen:
                        seen.add(held)
                        waiting.append(held)
            self._all_uses[first] = total
        return self._all_uses[first]

    def _uses_of(self, held: Held) -> TargetUses:
        if held not in self._direct_uses:
            steps = StepFinder(self._module)
            self._doubt_unseen_uses(steps, held.variable)
            for read in self._module.reads(held.variable):
                steps.follow(read, held.layers)
            if steps.uses.devices and not self._holds_only_targets(held, steps.uses):
                steps.doubt(steps.uses.devices[0], "is used as a device's name")
            uses = self._with_parsed_arguments(steps, held.variable.bindings[0])
            self._direct_uses[held] = uses
        return self._direct_uses[held]

    def _doubt_unseen_uses(self, steps: StepFinder, variable: PythonVariable) -> None:
        bindings = sorted(variable.bindings, key=self._module.span)
        for binding in bindings:
            if isinstance(self._module.parent[binding], cst.AugAssign):
                steps.doubt(binding, "is added to")
        if isinstance(variable.scope, metadata.ClassScope):
            steps.doubt(bindings[0], "can be reached through its class")
        if variable.scope in self._exposed:
            steps.doubt(self._exposed[variable.scope], "can be reached by its variable's name")
        if isinstance(variable.scope, metadata.GlobalScope):
            self._doubt_other_code(steps, bindings[0], variable.name)

    def _doubt_other_code(self, steps: StepFinder, node: cst.CSTNode, name: str) -> None:
        if user := self._used_elsewhere(name):
            steps.doubt(node, f"may be used by {printable(user)} through the name")

    def _with_parsed_arguments(self, steps: StepFinder, node: cst.CSTNode) -> TargetUses:
        """A default of argparse comes back as an attribute of what parse_args() returns."""
        for name in set(steps.uses.defaults):
            self._doubt_other_code(steps, node, name)
            for call in self._parsing_calls:
                layers = (Holder("object", name),)
                is_pair = "known" in str(method_of(call))
                steps.follow(call, (Holder("list", 0), *layers) if is_pair else layers)
        return steps.uses

    def _holds_only_targets(self, held: Held, uses: TargetUses) -> bool:
        """Whether tvm.device() never gets a name such as "cpu" from the variable."""
        for binding in held.variable.bindings:
            text = literal(self._module.assigned(binding))
            if isinstance(text, str):
                if not self._converter.is_old(text) and not self._converter.is_current(text):
                    return False
            elif not uses.is_target:
                return False
        return True


def _add(total: TargetUses, more: TargetUses) -> None:
    total.is_target |= more.is_target
    total.doubts += more.doubts[:1]
    total.comparisons += more.comparisons
    total.devices += more.devices
