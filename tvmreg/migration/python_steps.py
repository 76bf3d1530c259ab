"""What one piece of code does with a string, up to the next variables that hold it."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import libcst as cst

from tvmreg.migration.python_comparisons import Comparison, comparisons_in
from tvmreg.migration.python_module import (
    PythonModule,
    PythonVariable,
    keyword_of,
    literal,
    method_of,
)
from tvmreg.migration.tvm_functions import DEVICE, TARGET, takes_a_target

_MOST_LAYERS = 5
_SHOWING = re.compile(r"print|logging\.(debug|info|warning|error)|warnings\.warn")
_PLAIN_DECORATORS = ("functools.cache", "functools.lru_cache")


class Holder(NamedTuple):
    """What holds a value: a dict, a list or tuple, an object, or a function that returns it."""

    sort: Literal["dict", "list", "object", "function"]
    # The key, index or attribute. None if it is not known.
    key: str | int | None = None


# From the outermost. With none, a value is the string itself.
Layers = tuple[Holder, ...]


class Held(NamedTuple):
    variable: PythonVariable
    layers: Layers


class Doubt(NamedTuple):
    """A use that a rewrite might change. `what` goes on from "the string"."""

    node: cst.CSTNode
    what: str


@dataclass
class TargetUses:
    is_target: bool = False
    doubts: list[Doubt] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    # Calls of tvm.device(), which reads the first word.
    devices: list[cst.Call] = field(default_factory=list)
    holders: list[Held] = field(default_factory=list)
    # The names under which the string is a default of argparse.
    defaults: list[str] = field(default_factory=list)


class StepFinder:
    """Gathers `uses`. Whatever it does not know to be harmless is a doubt."""

    def __init__(self, module: PythonModule) -> None:
        self._module = module
        self.uses = TargetUses()

    def doubt(self, node: cst.CSTNode, what: str = "is used in another way") -> None:
        self.uses.doubts.append(Doubt(node, what))

    def follow(self, node: cst.CSTNode, layers: Layers = ()) -> None:
        """The value of the expression `node` holds the string inside these layers."""
        parent = self._module.parent[node]
        if len(layers) > _MOST_LAYERS:
            self.doubt(node)
        elif _ignores_the_text(parent, node):
            pass
        elif isinstance(parent, cst.IfExp | cst.BooleanOperation):
            self.follow(parent, layers)
        elif isinstance(parent, cst.Assign):
            for target in parent.targets:
                self._bind(target.target, layers)
        elif isinstance(parent, cst.AnnAssign | cst.AugAssign):
            self._bind(parent.target, layers)
        elif isinstance(parent, cst.Param):
            self._bind(parent, layers)
        elif isinstance(parent, cst.Return):
            self._returned(parent, layers)
        elif isinstance(parent, cst.Arg):
            self._argument(parent, layers)
        elif isinstance(parent, cst.Element):
            self._element(parent, layers)
        elif isinstance(parent, cst.DictElement) and node is parent.value:
            self.follow(self._module.parent[parent], (Holder("dict", literal(parent.key)), *layers))
        elif isinstance(parent, cst.ListComp | cst.GeneratorExp):
            self.follow(parent, (Holder("list"), *layers))
        elif self._is_only_shown(node):
            pass
        elif layers:
            self._opened(node, layers[0], layers[1:])
        elif isinstance(parent, cst.Comparison | cst.ComparisonTarget):
            self._compared(node)
        elif not _is_for_objects_only(parent):
            self.doubt(parent, "is used as text")

    def _bind(self, target: cst.CSTNode, layers: Layers) -> None:
        if isinstance(target, cst.Tuple | cst.List) and layers and layers[0].sort == "list":
            for index, element in enumerate(target.elements):
                if isinstance(element, cst.StarredElement):
                    self.doubt(element)
                elif layers[0].key in (index, None):
                    self._bind(element.value, layers[1:])
        elif variable := self._module.variable(target):
            self.uses.holders.append(Held(variable, layers))
        else:
            self.doubt(target, "is stored where it cannot be followed")

    def _element(self, element: cst.Element, layers: Layers) -> None:
        whole = self._module.parent[element]
        assert isinstance(whole, cst.List | cst.Tuple | cst.Set)
        is_counted = all(isinstance(other, cst.Element) for other in whole.elements)
        index = whole.elements.index(element) if is_counted else None
        if isinstance(whole, cst.Set):
            self.doubt(whole)
        else:
            self.follow(whole, (Holder("list", index), *layers))

    def _returned(self, statement: cst.Return, layers: Layers) -> None:
        for function in self._module.ancestors(statement):
            if isinstance(function, cst.FunctionDef) and self._is_plain(function):
                return self._bind(function, (Holder("function"), *layers))
            if isinstance(function, cst.FunctionDef):
                break
        return self.doubt(statement, "is returned to unknown code")

    def _is_plain(self, function: cst.FunctionDef) -> bool:
        """Whether no decorator may look at its arguments or its result."""
        for decorator in function.decorators:
            named = decorator.decorator
            named = named.func if isinstance(named, cst.Call) else named
            if self._module.dotted(named) not in _PLAIN_DECORATORS:
                return False
        return True

    def _opened(self, node: cst.CSTNode, outer: Holder, inner: Layers) -> None:
        parent = self._module.parent[node]
        if isinstance(parent, cst.Call) and outer.sort == "function":
            self.follow(parent, inner)
        elif isinstance(parent, cst.Subscript) and outer.sort in ("dict", "list"):
            index = parent.slice[0].slice
            if not isinstance(index, cst.Index):
                self.follow(parent, (Holder("list"), *inner))
            elif _may_select(index.value, outer):
                self.follow(parent, inner)
        elif isinstance(parent, cst.For | cst.CompFor) and outer.sort in ("dict", "list"):
            if outer.sort == "list":
                self._bind(parent.target, inner)
        elif isinstance(parent, cst.Attribute) and outer.sort == "object":
            if parent.attr.value == outer.key:
                self.follow(parent, inner)
            elif parent.attr.value.startswith("_"):
                self.doubt(parent)
        elif isinstance(parent, cst.Attribute) and outer.sort == "dict":
            self._dict_method(self._module.parent[parent], outer, inner)
        else:
            self.doubt(parent)

    def _dict_method(self, call: cst.CSTNode, outer: Holder, inner: Layers) -> None:
        method = method_of(call) if isinstance(call, cst.Call) else None
        if isinstance(call, cst.Call) and method == "get" and call.args:
            if _may_select(call.args[0].value, outer):
                self.follow(call, inner)
        elif method == "values":
            self.follow(call, (Holder("list"), *inner))
        elif method == "items":
            self.follow(call, (Holder("list"), Holder("list", 1), *inner))
        elif method != "keys":
            self.doubt(call)

    def _compared(self, node: cst.CSTNode) -> None:
        whole = next(a for a in self._module.ancestors(node) if isinstance(a, cst.Comparison))
        comparisons = comparisons_in(whole, node)
        if comparisons is None:
            self.doubt(whole, "is compared")
        else:
            self.uses.comparisons += comparisons

    def _is_only_shown(self, node: cst.CSTNode) -> bool:
        """Whether the value goes into a message, and nowhere else."""
        for parent in self._module.ancestors(node):
            if isinstance(parent, cst.Call) and method_of(parent) != "format":
                is_shown = _SHOWING.fullmatch(self._module.dotted(parent.func))
                return bool(is_shown) and "file" not in map(keyword_of, parent.args)
            if not isinstance(parent, _JOINING_TEXT):
                return False
        return False

    def _argument(self, argument: cst.Arg, layers: Layers) -> None:
        call = self._module.parent[argument]
        if not isinstance(call, cst.Call):
            return self.doubt(argument)
        function = self._module.dotted(call.func)
        place = _place(call, argument)
        if argument.star == "**" and layers and layers[0].sort == "dict":
            place, layers = layers[0].key, layers[1:]
        # Only a host, or the devices of a composite, is a target inside a target's dict.
        is_target = not layers or layers[0] in (Holder("dict", "host"), Holder("dict", "devices"))
        if is_target and (takes_a_target(function, place) or method_of(call) == "with_host"):
            self.uses.is_target = True
        elif function in ("isinstance", "bool") or self._is_only_shown(argument):
            pass
        elif function == "dict" and isinstance(place, str):
            self.follow(call, (Holder("dict", place), *layers))
        elif function == "enumerate" and layers and layers[0].sort == "list":
            self.follow(call, (Holder("list"), Holder("list", 1), *layers[1:]))
        elif layers:
            self._passed(call, place, layers)
        elif function == "str" or (place == 1 and function in ("os.getenv", "os.environ.get")):
            self.follow(call)
        elif DEVICE.fullmatch(function) and place == 0:
            self.uses.devices.append(call)
        elif method_of(call) == "add_argument" and place == "default":
            self._default(call)
        else:
            self._passed(call, place, layers)
        return None

    def _default(self, call: cst.Call) -> None:
        keywords = {keyword_of(argument): argument.value for argument in call.args}
        flags = [literal(argument.value) for argument in call.args if not argument.keyword]
        long_flags = [flag for flag in flags if str(flag).startswith("--")]
        name = literal(keywords["dest"]) if "dest" in keywords else [*long_flags, *flags, None][0]
        type_ = self._module.dotted(keywords["type"]) if "type" in keywords else "str"
        if keywords.keys() & {"choices", "action"} or None in flags or not isinstance(name, str):
            self.doubt(call)
        elif TARGET.fullmatch(type_):
            self.uses.is_target = True
        elif type_ == "str":
            self.uses.defaults.append(name.lstrip("-").replace("-", "_"))
        else:
            self.doubt(call, "is passed to unknown code")

    def _passed(self, call: cst.Call, place: str | int | None, layers: Layers) -> None:
        variable = self._module.variable(call.func)
        functions = variable.bindings if variable else []
        parameters = []
        for function in functions:
            if isinstance(function, cst.FunctionDef) and self._is_plain(function):
                parameters += _parameters_at(function.params, place)
        if not functions or len(parameters) != len(functions):
            self.doubt(call, "is passed to unknown code")
        for parameter in parameters:
            self._bind(parameter, layers)


_JOINING_TEXT = (
    cst.Arg,
    cst.BinaryOperation,
    cst.Call,
    cst.ConcatenatedString,
    cst.Element,
    cst.FormattedString,
    cst.FormattedStringExpression,
    cst.Tuple,
)


def _ignores_the_text(parent: cst.CSTNode, node: cst.CSTNode) -> bool:
    """Whether it only asks if the value is empty, drops it, or replaces it."""
    if isinstance(parent, cst.IfExp):
        return node is parent.test
    if isinstance(parent, cst.UnaryOperation):
        return isinstance(parent.operator, cst.Not)
    return isinstance(
        parent, cst.If | cst.While | cst.Assert | cst.Expr | cst.Del | cst.AssignTarget
    )


def _is_for_objects_only(parent: cst.CSTNode) -> bool:
    """After `target = Target(target)` come uses, such as `target.kind`, that no string has."""
    if isinstance(parent, cst.Attribute):
        return not hasattr("", parent.attr.value)
    return isinstance(parent, cst.WithItem)


def _may_select(index: cst.BaseExpression, layer: Holder) -> bool:
    return layer.key is None or literal(index) in (layer.key, None)


def _place(call: cst.Call, argument: cst.Arg) -> str | int | None:
    """An argument's keyword or position, if that is known."""
    if argument.keyword:
        return argument.keyword.value
    index = call.args.index(argument)
    return None if any(other.star for other in call.args[: index + 1]) else index


def _parameters_at(parameters: cst.Parameters, place: str | int | None) -> list[cst.Param]:
    if isinstance(place, int):
        return [*parameters.posonly_params, *parameters.params][place : place + 1]
    named = [*parameters.params, *parameters.kwonly_params]
    return [parameter for parameter in named if parameter.name.value == place]
