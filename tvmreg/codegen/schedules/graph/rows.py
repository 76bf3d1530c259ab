"""Joining the passes over one row, as in a softmax or a norm, so that it stays in the cache."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tvmreg.codegen.schedules.formulas.indices import ONE, Axis, volume
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point, rewritten
from tvmreg.codegen.schedules.formulas.tensors import Load, Tensor, load, loads_in
from tvmreg.codegen.schedules.formulas.values import binary, is_call, number, reduction_in
from tvmreg.codegen.schedules.graph.products import product_in


class RowGroup(NamedTuple):
    """For each point of the output's axes `shared`, the `steps` are computed, and then its row.

    A step holds one row or one value, and its formula depends on the shared axes.
    """

    output: Tensor
    shared: list[Axis]
    steps: list[Tensor]


# A tensor's own axis for each of the shared ones.
_Match = dict[Axis, Axis]


def grouped(tensors: Sequence[Tensor], needed: Collection[Tensor]) -> list[RowGroup]:
    reads: dict[Tensor, list[tuple[Tensor, Load]]] = defaultdict(list)
    for tensor in tensors:
        for each in loads_in(tensor.value):
            reads[each.data].append((tensor, each))
    groups, free = [], dict.fromkeys(tensors)
    while free:
        output = free.popitem()[0]
        members = {output: {axis: axis for axis in output.loops[:-1]}}
        if output.loops and not reduction_in(output.value):
            for tensor in reversed(free):
                if tensor not in needed and all(reader in members for reader, _ in reads[tensor]):
                    match = _match(tensor, reads[tensor], members)
                    if match is not None and _is_one_pass(tensor, match, output):
                        members[tensor] = match
        if any(reduction_in(member.value) for member in members):
            groups.append(_joined(output, members))
            for member in members:
                free.pop(member, None)
        else:
            groups.append(RowGroup(output, [], []))
    return groups[::-1]


def _match(
    tensor: Tensor, reads: list[tuple[Tensor, Load]], members: dict[Tensor, _Match]
) -> _Match | None:
    """None unless each row reads only its own part of the tensor."""
    matches = []
    for reader, element in reads:
        match = {}
        for shared, axis in members[reader].items():
            places = [i for i, index in enumerate(element.indices) if axis in index.axes]
            if len(places) != 1 or element.indices[places[0]] is not axis.index:
                return None
            if tensor.shape[places[0]] is not axis.extent:
                return None
            match[shared] = tensor.axes[places[0]]
        matches.append(match)
    return matches[0] if matches and all(match == matches[0] for match in matches) else None


def _is_one_pass(tensor: Tensor, match: _Match, output: Tensor) -> bool:
    total = reduction_in(tensor.value)
    own = [axis for axis in tensor.loops if axis not in match.values()]
    if len(own) > 1 or (own and total) or (total and product_in(tensor)):
        return False
    return volume(total.over if total else own) in (ONE, output.loops[-1].extent)


def _joined(output: Tensor, members: dict[Tensor, _Match]) -> RowGroup:
    steps: dict[Tensor, Tensor] = {}

    def of_steps(node: Node) -> Node:
        if not isinstance(node, Load) or node.data not in steps:
            return node
        shared = members[node.data].values()
        own = [
            i for i, axis in zip(node.indices, node.data.axes, strict=True) if axis not in shared
        ]
        return load(steps[node.data], own)

    for tensor, match in reversed(members.items()):
        value = rewritten(rewritten(tensor.value, _by_reciprocal), of_steps)
        if tensor is not output:
            own = [axis for axis in tensor.axes if axis not in match.values()]
            step = steps[tensor] = Tensor([axis.extent for axis in own], tensor.dtype)
            point = [*zip(own, step.axes, strict=True), *((a, s) for s, a in match.items())]
            step.formula = at_point(value, {old: new.index for old, new in point})
    output.formula = value
    output.origins = tuple(dict.fromkeys(o for each in reversed(members) for o in each.origins))
    return RowGroup(output, output.loops[:-1], list(steps.values()))


def _by_reciprocal(node: Node) -> Node:
    """A softmax's sum is at least 1, so its reciprocal is safe, and multiplying is quicker."""
    if node.op != "Div" or not all(isinstance(a, Load) and a.data.formula for a in node.args):
        return node
    top, bottom = node.args
    power, total = top.data.value, bottom.data.value
    if not is_call(power, "exp") or total.op != "ReduceAdd" or total.args[0].data is not top.data:
        return node
    shift = power.args[0].args[1] if power.args[0].op == "Sub" else None
    if not isinstance(shift, Load) or getattr(shift.data.formula, "op", "") != "ReduceMax":
        return node
    return binary("Mul", top, binary("Div", number(1), bottom))
