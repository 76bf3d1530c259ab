"""Transposed convolutions as ordinary ones, in place of TVM's form that multiplies by zeros.

With a stride of s, each of the s phases of an output has its own few taps of the filter. One
convolution gives all phases as further channels, and a view interleaves them.
"""

from collections.abc import Sequence
from typing import Any

from tvmreg.bridge.loading import load_tvm

tvm = load_tvm()
te, tirx = tvm.te, tvm.tirx

_LAYOUTS = {1: ("NCW", "IOW"), 2: ("NCHW", "IOHW"), 3: ("NCDHW", "IODHW")}


def legalizers() -> dict[str, Any]:
    """For TVM's LegalizeOps."""
    return {f"relax.nn.conv{rank}d_transpose": _legalized for rank in _LAYOUTS}


def _legalized(builder: Any, call: Any) -> Any:
    attrs, (data, weight) = call.attrs, call.args
    data_layout, kernel_layout = _LAYOUTS[len(attrs.strides)]
    layouts = attrs.data_layout, attrs.out_layout, attrs.kernel_layout
    is_covered = (
        layouts == (data_layout, data_layout, kernel_layout)
        and all(str(each.ty.dtype) == "float32" for each in (data, weight, call))
        and all(isinstance(size, tirx.IntImm) for size in weight.ty.shape.values)
    )
    if not is_covered:
        return call.op.get_attr("FLegalize")(builder, call)
    name = call.op.name.rpartition(".")[2]
    return builder.call_te(
        lambda x, w: _transposed(x, w, attrs), data, weight, primfunc_name_hint=name
    )


def _where(inside: Sequence[Any], value: Any) -> Any:
    return tirx.if_then_else(tirx.all(*inside), value, tirx.const(0, "float32"))


def _transposed(data: Any, weight: Any, attrs: Any) -> Any:
    strides, dilations, padding, extra = (
        [int(each) for each in values]
        for values in (attrs.strides, attrs.dilation, attrs.padding, attrs.output_padding)
    )
    rank, groups = len(strides), int(attrs.groups)
    dims, (batch, _, *sizes) = range(rank), data.shape
    channels, per_group, *kernel = map(int, weight.shape)
    depth = channels // groups
    spans = [(kernel[d] - 1) * dilations[d] + 1 for d in dims]
    taps = [-(-spans[d] // strides[d]) for d in dims]
    # The steps of the input that the first and the last output fall in.
    first = [padding[d] // strides[d] for d in dims]
    beyond = [spans[d] - padding[rank + d] + extra[d] for d in dims]
    steps = [sizes[d] + ((beyond[d] - 1) // strides[d] - first[d]) for d in dims]
    lengths = [sizes[d] * strides[d] + (beyond[d] - strides[d] - padding[d]) for d in dims]

    def tap_of_phase(group: Any, channel: Any, column: Any, *rest: Any) -> Any:
        places = [rest[d] + (taps[d] - 1 - rest[rank + d]) * strides[d] for d in dims]
        inside = [places[d] < spans[d] for d in dims]
        inside += [places[d] % dilations[d] == 0 for d in dims if dilations[d] > 1]
        own = (places[d] // dilations[d] for d in dims)
        return _where(inside, weight(group * depth + channel, column, *own))

    def padded_input(image: Any, channel: Any, *rest: Any) -> Any:
        places = [rest[d] + (first[d] - taps[d] + 1) for d in dims]
        inside = [test for d in dims for test in (places[d] >= 0, places[d] < sizes[d])]
        return _where(inside, data(image, channel, *places))

    filters = te.compute((groups, depth, per_group, *strides, *taps), tap_of_phase)
    padded = te.compute((batch, channels, *(steps[d] + (taps[d] - 1) for d in dims)), padded_input)
    over = [te.reduce_axis((0, tirx.const(extent, "int64"))) for extent in (depth, *taps)]

    def phase_sum(image: Any, *rest: Any) -> Any:
        places, (group, *phases, column) = rest[:rank], rest[rank:]
        x = padded(image, group * depth + over[0], *(places[d] + over[d + 1] for d in dims))
        return te.sum(x * filters(group, over[0], column, *phases, *over[1:]), axis=over)

    sums = te.compute((batch, *steps, groups, *strides, per_group), phase_sum)

    def interleaved(image: Any, column: Any, *rest: Any) -> Any:
        places = [rest[d] + padding[d] % strides[d] for d in dims]
        step, phase = (
            [op(places[d], strides[d]) for d in dims] for op in (tirx.floordiv, tirx.floormod)
        )
        return sums(image, *step, column // per_group, *phase, column % per_group)

    return te.compute((batch, groups * per_group, *lengths), interleaved)
