"""RNN, GRU and LSTM. The inputs' share is one matrix product, and the steps are one kernel."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tvmreg.codegen.importers.emitting import arithmetic, shaping, sizes, values
from tvmreg.codegen.importers.emitting.function import Unfit, tirx
from tvmreg.codegen.importers.emitting.loops import Loops, Memory, in_steps
from tvmreg.codegen.importers.emitting.values import Scalar, Value, number
from tvmreg.codegen.importers.onnx.operators.indexing import up_to
from tvmreg.codegen.importers.onnx.operators.table import among, converts

Activation = Callable[[Scalar], Scalar]


def _like(value: float, x: Scalar) -> Scalar:
    return number(value, values.dtype_of(x))


# Each with the defaults of the parameters that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Scalar], tuple[float, ...]]] = {
    "relu": (lambda x: tirx.max(x, _like(0, x)), ()),
    "tanh": (tirx.tanh, ()),
    "sigmoid": (tirx.sigmoid, ()),
    "affine": (lambda x, a, b: a * x + b, (1, 0)),
    "leakyrelu": (lambda x, a: tirx.Select(x < 0, a * x, x), (0.01,)),
    "thresholdedrelu": (lambda x, a: tirx.Select(x > a, x, _like(0, x)), (1,)),
    "scaledtanh": (lambda x, a, b: a * tirx.tanh(b * x), (1, 1)),
    "hardsigmoid": (
        lambda x, a, b: tirx.min(tirx.max(a * x + b, _like(0, x)), _like(1, x)),
        (0.2, 0.5),
    ),
    "elu": (lambda x, a: tirx.Select(x < 0, a * (tirx.exp(x) - 1), x), (1,)),
    "softsign": (lambda x: x / (1 + tirx.abs(x)), ()),
    "softplus": (lambda x: tirx.max(x, _like(0, x)) + tirx.log(1 + tirx.exp(-tirx.abs(x))), ()),
}


class _TimeStep(NamedTuple):
    """One step of one sequence. Gates are counted in the order of ONNX's weights.

    `multiply` sets the `sums` of some gates to a vector times their recurrent weights, with their
    bias. `given` is a gate's share from the input.
    """

    loops: Loops
    width: int
    direction: int
    activations: Sequence[Activation]
    clipped: Activation
    given: Callable[[int, Scalar], Scalar]
    sums: Callable[[int, Scalar], Scalar]
    multiply: Callable[[Callable[[Scalar], Scalar], int, int], None]
    states: Sequence["_RowOfState"]

    def gate(self, number: int, j: Scalar, more: Any = 0, activation: int = 0) -> Scalar:
        total = self.loops.kept(self.clipped(self.given(number, j) + self.sums(number, j) + more))
        return self.loops.kept(self.activations[activation](total))


class _RowOfState(NamedTuple):
    memory: Memory
    row: Scalar

    def get(self, j: Scalar) -> Scalar:
        return self.memory[self.row, j]

    def set(self, j: Scalar, value: Scalar) -> None:
        self.memory[self.row, j] = value


class _RecurrentLayer(NamedTuple):
    """What the three operators share, as the node has it."""

    x: Value
    weights: Value
    recurrent: Value
    bias: Value | None
    lengths: Value | None
    starts: Sequence[Value | None]
    direction: str
    layout: int
    hidden_size: int | None
    clip: float | None
    activations: Sequence[Activation]

    def outputs(
        self, gates: int, step: Callable[[_TimeStep], None], name: str
    ) -> tuple[Value, ...]:
        """All hidden states, and then the last of each state."""
        count = _directions(self.direction)
        width = self.hidden_size or sizes.number(self.recurrent.shape[-1], "its hidden size")
        x = shaping.of_rank(self.x, 3)
        x = shaping.transpose(x, 1, 0, 2) if among("layout", self.layout, (0, 1)) else x
        depth = shaping.of_rank(self.weights, 3).shape[2]
        starts = [
            each and (shaping.transpose(each, 1, 0, 2) if self.layout else each)
            for each in self.starts
        ]
        lengths = self.lengths and shaping.fitted(self.lengths, x.shape[1:2])
        own = self._replace(
            x=x,
            weights=shaping.fitted(self.weights, [count, gates * width, depth]),
            recurrent=shaping.fitted(self.recurrent, [count, gates * width, width]),
            bias=self.bias and shaping.fitted(self.bias, [count, 2 * gates * width]),
            lengths=lengths and up_to(lengths, x.shape[0], "the length"),
            starts=[each and shaping.fitted(each, [count, x.shape[1], width]) for each in starts],
        )
        runs = [own.run(direction, width, step, name) for direction in range(count)]
        hidden, *last = (
            shaping.stack(each, 1 if not i else 0) for i, each in enumerate(zip(*runs, strict=True))
        )
        if self.layout:
            return shaping.transpose(hidden, 2, 0, 1, 3), *(
                shaping.transpose(each, 1, 0, 2) for each in last
            )
        return hidden, *last

    def run(
        self, direction: int, width: int, step: Callable[[_TimeStep], None], name: str
    ) -> list[Value]:
        (times, batch, _), dtype, total = self.x.shape, self.x.dtype, self.weights.shape[1]
        forward, recurrent = (
            shaping.transpose(shaping.entry(each, 0, direction), 1, 0)
            for each in (self.weights, self.recurrent)
        )
        bias = (
            shaping.entry(self.bias, 0, direction)
            if self.bias
            else shaping.filled([2 * total], 0, dtype)
        )
        given = arithmetic.add(arithmetic.matmul(self.x, forward), shaping.part(bias, 0, 0, total))
        is_backward = self.direction == "reverse" or direction == 1
        each = len(self.activations) // _directions(self.direction)

        def clipped(v: Scalar) -> Scalar:
            limit = self.clip
            return v if limit is None else tirx.max(tirx.min(v, _like(limit, v)), _like(-limit, v))

        def write(loops: Loops, b: Scalar, sums: Memory, hidden: Memory, *states: Memory) -> None:
            length = sizes.as_tir(times)
            if self.lengths:
                length = loops.kept(tirx.max(tirx.min(self.lengths[b].astype("int64"), times), 0))
            with loops.over(width) as j:
                for state, start in zip(states, self.starts, strict=True):
                    zero = number(0, dtype)
                    state[b, j] = (
                        tirx.Select(length > 0, start[direction, b, j], zero) if start else zero
                    )

            def multiply(vector: Callable[[Scalar], Scalar], first: int, gates: int) -> None:
                with loops.over(gates * width) as j:
                    sums[b, first * width + j] = bias[total + first * width + j]
                with loops.over(width) as k:
                    factor = loops.kept(vector(k))
                    with loops.over(gates * width) as j:
                        at = first * width + j
                        sums[b, at] = sums[b, at] + factor * recurrent[k, at]

            with loops.over(length) as round_:
                t = length - 1 - round_ if is_backward else round_
                step(
                    _TimeStep(
                        loops,
                        width,
                        direction,
                        self.activations[direction * each :],
                        clipped,
                        lambda gate, j: given[t, b, gate * width + j],
                        lambda gate, j: sums[b, gate * width + j],
                        multiply,
                        [_RowOfState(state, b) for state in states],
                    )
                )
                with loops.over(width) as j:
                    hidden[t, b, j] = states[0][b, j]
            with loops.over_all([times - length, width]) as (rest, j):
                hidden[length + rest, b, j] = 0

        shapes = [[batch, total], [times, batch, width], *[[batch, width]] * len(self.starts)]
        return in_steps(batch, [(shape, dtype) for shape in shapes], write, name)[1:]


def _directions(direction: str) -> int:
    return 1 + (
        among("direction", direction, ("forward", "reverse", "bidirectional")) == "bidirectional"
    )


def _activations(
    names: Sequence[str] | None,
    usual: Sequence[str],
    direction: str,
    *parameters: Sequence[float] | None,
) -> list[Activation]:
    """Those that take an alpha or a beta get the next of its list."""
    needed = len(usual) * _directions(direction)
    listed, left = (
        list(names or [*usual, *usual])[:needed],
        [list(each or ()) for each in parameters],
    )
    if len(listed) < needed:
        raise Unfit(f"it needs {needed} activations, not {len(listed)}")

    def bound(name: str) -> Activation:
        function, defaults = _ACTIVATIONS[among("activation", name.lower(), _ACTIVATIONS)]
        own = [
            float(given.pop(0) if given else default)
            for given, default in zip(left, defaults, strict=False)
        ]
        return lambda x: function(x, *own)

    return list(map(bound, listed))


@converts("RNN", wide=True)
def rnn(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    *,
    direction: str,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[str] | None = None,
    clip: float | None = None,
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Value, ...]:
    def step(s: _TimeStep) -> None:
        s.multiply(s.states[0].get, 0, 1)
        with s.loops.over(s.width) as j:
            s.states[0].set(j, s.gate(0, j))

    functions = _activations(activations, ["tanh"], direction, activation_alpha, activation_beta)
    layer = _RecurrentLayer(
        x, w, r, bias, lengths, [initial_h], direction, layout, hidden_size, clip, functions
    )
    return layer.outputs(1, step, "rnn")


@converts("GRU", wide=True)
def gru(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    *,
    direction: str,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[str] | None = None,
    clip: float | None = None,
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Value, ...]:
    def step(s: _TimeStep) -> None:
        (h,), (update, reset, new) = s.states, range(3)
        s.multiply(h.get, 0, 3 if linear_before_reset else 2)
        if not linear_before_reset:
            s.multiply(lambda k: s.gate(reset, k) * h.get(k), new, 1)
        with s.loops.over(s.width) as j:
            past = s.gate(reset, j) * s.sums(new, j) if linear_before_reset else s.sums(new, j)
            candidate = s.activations[1](s.loops.kept(s.clipped(s.given(new, j) + past)))
            z = s.gate(update, j)
            h.set(j, (1 - z) * candidate + z * h.get(j))

    functions = _activations(
        activations, ["sigmoid", "tanh"], direction, activation_alpha, activation_beta
    )
    layer = _RecurrentLayer(
        x, w, r, bias, lengths, [initial_h], direction, layout, hidden_size, clip, functions
    )
    return layer.outputs(3, step, "gru")


@converts("LSTM", wide=True)
def lstm(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    peepholes: Value | None = None,
    *,
    direction: str,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[str] | None = None,
    clip: float | None = None,
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
) -> tuple[Value, ...]:
    if peepholes:
        peepholes = shaping.fitted(peepholes, [_directions(direction), 3 * r.shape[-1]])

    def step(s: _TimeStep) -> None:
        (h, c), (entry, exit_, forget, new) = s.states, range(4)

        def gate(number: int, j: Scalar) -> Scalar:
            seen = peepholes[s.direction, number * s.width + j] * c.get(j) if peepholes else 0
            return s.gate(number, j, seen)

        s.multiply(h.get, 0, 4)
        with s.loops.over(s.width) as j:
            taken = gate(entry, j)
            kept = 1 - taken if input_forget else gate(forget, j)
            c.set(j, kept * c.get(j) + taken * s.gate(new, j, activation=1))
            h.set(j, gate(exit_, j) * s.activations[2](c.get(j)))

    functions = _activations(
        activations, ["sigmoid", "tanh", "tanh"], direction, activation_alpha, activation_beta
    )
    layer = _RecurrentLayer(
        x,
        w,
        r,
        bias,
        lengths,
        [initial_h, initial_c],
        direction,
        layout,
        hidden_size,
        clip,
        functions,
    )
    return layer.outputs(4, step, "lstm")
