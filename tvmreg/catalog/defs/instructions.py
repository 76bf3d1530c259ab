"""Declarations of the kinds of instruction that a schedule's trace holds."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from tvmreg.base.releases import Span
from tvmreg.catalog.defs.definition import Definition, function

if TYPE_CHECKING:
    from typing_extensions import Self

Upgrade = Callable[[list[Any], Any], tuple[list[Any], Any]]
# Takes the inputs, the attrs, the decision or None, and the outputs' names.
OfInstruction = Callable[[list[Any], Any, Any, list[str]], Any]


class Change(NamedTuple):
    release: int
    upgrade: Upgrade | None
    renamed_from: str | None
    warning: str
    looks_new: Callable[[list[Any], Any], bool] | None


class InstructionKindDef(Definition):
    """Declares a schedule primitive, so that tvmreg can read the traces that use it.

    `until` is the last TVM release that has it. Without `stock=True`, `tvmreg db check` warns that
    stock TVM cannot load it. The methods chain.

    An instruction of a trace is `[kind, inputs, attrs, outputs]`. Usually it is enough to describe
    the Schedule's method with `set_call`. The other methods take functions, which replace what
    tvmreg would derive from that, and raise ValueError to refuse the instruction. A call looks like
    `split(loop: loop, factors: *expr|int|None, @preserve_unit_iters: bool) -> list[loop]`:

    - `name: type` is the next input and `@name: type` the next attr, in Python's order.
    - `type` alone is passed by position, and `*type` takes all remaining inputs.
    - `name?: type` is not printed when it is empty, and `decision: type` is the decision.
    - `-> block` or `-> list[loop]` gives the outputs.
    - The types `block`, `loop` and `expr` are variables.
    - `int`, `float`, `bool`, `str`, `None`, `any`, `list[type]` and `a|b` are data. `any` also
      takes an `expr`, and `index` is an `int` from 0 that fits in 32 bits.
    - `map` is an index map, and `ranges` is one that gives pairs of bounds.
    - `access` is 0 for `"read"` or 1 for `"write"`. `buffer` is an index and then an `access`.
    """

    role = "instruction"

    def __init__(
        self, name: str, *, doc: str = "", until: str | None = None, stock: bool = False
    ) -> None:
        super().__init__(name, doc)
        self.last_release = Span.declared(None, until).until
        self.stock = stock
        self.is_pure = False
        self.call = ""
        self.changes: list[Change] = []
        self.functions: dict[str, Callable[..., Any]] = {}

    def _set(self, name: str, value: Any) -> "Self":
        self.functions[name] = function(value, f"{name} of {self.name}")
        return self

    def set_is_pure(self, is_pure: bool = True) -> "Self":
        """A pure instruction leaves the schedule as it is, so it can go if nothing uses it."""
        self.is_pure = bool(is_pure)
        return self

    def set_call(self, call: str) -> "Self":
        """Declare the Schedule's method, from which checking, printing and replay follow.

        As in `"bind(loop: loop, @thread_axis: str)"`. The class describes the notation.
        """
        if not isinstance(call, str):
            raise ValueError(f"the call of {self.name} must be text, but is {call!r}")
        self.call = call
        return self

    def set_apply_to_schedule(self, apply: Callable[[Any, list[Any], Any, Any], Any]) -> "Self":
        """Set the function from the schedule, inputs, attrs and decision to the outputs.

        It gets TVM's own objects.
        """
        return self._set("apply_to_schedule", apply)

    def set_as_python(self, as_python: OfInstruction) -> "Self":
        """Set the function from the inputs, attrs, decision and outputs to a line of Python.

        Inputs and outputs are as in the JSON: names, and text in quotes.
        """
        return self._set("as_python", as_python)

    def set_attrs_as_json(self, as_json: Callable[[Any], Any]) -> "Self":
        """Set the function from the attrs to JSON data."""
        return self._set("attrs_as_json", as_json)

    def set_attrs_from_json(self, from_json: Callable[[Any], Any]) -> "Self":
        """Set the function from JSON data to the attrs. ValueError refuses the data."""
        return self._set("attrs_from_json", from_json)

    def set_check(self, check: OfInstruction) -> "Self":
        """Set a rule on the inputs, attrs, decision and outputs. ValueError refuses them.

        It runs without a decision, and again with one.
        """
        return self._set("check", check)

    def add_change(
        self,
        release: str,
        upgrade: Upgrade | None = None,
        *,
        renamed_from: str | None = None,
        warning: str = "",
        looks_new: Callable[[list[Any], Any], bool] | None = None,
    ) -> "Self":
        """Say what a TVM release changed, so that older traces are brought up to date.

        `upgrade` takes and returns the JSON of the inputs and attrs. It must leave a newer form
        alone, and raises ValueError if it cannot convert them. `warning` is shown for databases of
        older releases. A development build of TVM may already have the change. For its databases,
        `looks_new` gets the inputs and attrs, and returns true to leave the warning out.
        """
        upgrade = None if upgrade is None else function(upgrade, "an upgrade")
        if not isinstance(renamed_from, str | None):
            raise ValueError(f"the former name of {self.name} must be text")
        looks_new = None if looks_new is None else function(looks_new, "looks_new")
        since = Span.declared(release, None).since
        change = Change(since, upgrade, renamed_from, str(warning), looks_new)
        self.changes = sorted([*self.changes, change], key=lambda change: change.release)
        return self
