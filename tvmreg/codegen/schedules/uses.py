"""How a Relax function uses its variables."""

from collections import defaultdict
from typing import Any, NamedTuple

from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.schedules.graph.reading import extents_in

relax = load_tvm().relax


class Uses(NamedTuple):
    """For each variable, its `users` are those whose bindings read it. None stands for a result.

    `extents` are the open sizes that cannot be negative.
    """

    users: dict[Any, list[Any]]
    extents: set[Any]


def uses_in(function: Any) -> Uses:
    users: dict[Any, list[Any]] = defaultdict(list)
    defined = list(function.params)

    def note(expression: Any, user: Any) -> None:
        for variable in relax.analysis.free_vars(expression):
            users[variable].append(user)

    def visit(sequence: Any) -> None:
        for block in sequence.blocks:
            for binding in block.bindings:
                note(binding.value, binding.var)
                if isinstance(binding, relax.MatchCast):
                    defined.append(binding.var)
                if isinstance(binding.value, relax.If):
                    visit(binding.value.true_branch)
                    visit(binding.value.false_branch)
        note(sequence.body, None)

    visit(function.body)
    return Uses(users, extents_in(defined))
