"""The instructions of TVM's schedules, and how each has changed since TVM 0.8."""

from collections.abc import Callable, Iterator
from typing import Any

from tvmreg import InstructionKindDef, hookimpl

# From the inputs and attrs to their newer form.
Upgrade = Callable[[list[Any], Any], tuple[list[Any], Any]]
# Takes the inputs, the attrs, the decision or None, and the outputs' names.
OfInstruction = Callable[[list[Any], Any, Any, list[str]], None]

_KEEP = "@preserve_unit_iters: bool"
_FACTORS = f"loop: loop, factors: *expr|int|None, {_KEEP}"
_READ = "@read_buffer_index: index, @storage_scope: str"
_WRITE = "@write_buffer_index: index, @storage_scope: str"
_AT = "block: block, loop: loop, @preserve_unit_loops: bool, @index: int"
_TILES = "decision: list[int]) -> list[expr]"

_PURE = {
    "GetChildBlocks": "get_child_blocks(block|loop) -> list[block]",
    "GetConsumers": "get_consumers(block: block) -> list[block]",
    "GetLoops": "get_loops(block: block) -> list[loop]",
    "GetOutputBlocks": "get_output_blocks(block: block) -> list[block]",
    "GetProducers": "get_producers(block: block) -> list[block]",
    "GetSBlock": "get_sblock(@name: str, @func_name: str) -> block",
    "SampleCategorical": "sample_categorical(@candidates: list[int], @probs: list[float], "
    "decision: int) -> expr",
    "SampleComputeLocation": "sample_compute_location(block: block, decision: int) -> loop",
    "SamplePartitionedTile": "sample_partitioned_tile(loop: loop, @n: index, "
    f"@partition_pos: index, @innerpart_factor: index, {_TILES}",
    "SamplePerfectTile": "sample_perfect_tile(loop: loop, @n: index, @max_innermost_factor: int, "
    f"{_TILES}",
}
_IMPURE = {
    "AddUnitLoop": "add_unit_loop(block_or_loop: block|loop) -> loop",
    "Annotate": "annotate(block_or_loop: block|loop, @ann_key: str, ann_val: any)",
    "AnnotateBufferAccess": "annotate_buffer_access(block: block, buffer_index: index, "
    "buf_type: access, gen_new_ranges: ranges)",
    "Bind": "bind(loop: loop, @thread_axis: str)",
    "Blockize": f"blockize(target: loop|list[block], {_KEEP}) -> block",
    "CacheIndex": "cache_index(block: block, @storage_scope: str, @cse_thresh: index) "
    "-> list[block]",
    "CacheInplace": f"cache_inplace(block: block, {_READ}) -> list[block]",
    "CacheRead": f"cache_read(block: block, {_READ}, consumer_blocks?: list[block]) -> block",
    "CacheWrite": f"cache_write(block: block, {_WRITE}, consumer_blocks?: list[block]) -> block",
    "ComputeAt": f"compute_at({_AT})",
    "ComputeInline": "compute_inline(block: block)",
    "DecomposePadding": "decompose_padding(block: block, loop: loop) -> block",
    "DecomposeReduction": "decompose_reduction(block: block, loop: loop) -> block",
    "EnterPostproc": "enter_postproc()",
    "Fuse": f"fuse(*loop, {_KEEP}) -> loop",
    "FuseReductionEpilogue": "fuse_reduction_epilogue(reduction_block: block, "
    "epilogue_block: block)",
    "LoopPartition": f"loop_partition({_FACTORS}) -> list[loop]",
    "Merge": "merge(*loop) -> loop",
    "PadEinsum": "pad_einsum(block: block, @padding: list[index])",
    "Parallel": "parallel(loop: loop)",
    "RFactor": "rfactor(loop: loop, @factor_axis: int) -> block",
    "ReIndex": "reindex(block: block, @buffer: buffer) -> block",
    "ReadAt": f"read_at(loop: loop, block: block, {_READ}) -> block",
    "ReindexCacheRead": f"reindex_cache_read(block: block, {_READ}, index_map: map) -> block",
    "ReindexCacheWrite": f"reindex_cache_write(block: block, {_WRITE}, index_map: map) -> block",
    "Reorder": "reorder(*loop)",
    "ReorderBlockIterVar": "reorder_block_iter_var(block: block, new_order: list[index])",
    "ReverseComputeAt": f"reverse_compute_at({_AT})",
    "ReverseComputeInline": "reverse_compute_inline(block: block)",
    "RollingBuffer": "rolling_buffer(block: block, @write_buffer_index: index)",
    "SetScope": "set_scope(block: block, @buffer_index: index, @storage_scope: str)",
    "Split": f"split({_FACTORS}, @disable_predication: bool) -> list[loop]",
    "StorageAlign": "storage_align(block: block, @buffer_index: index, @axis: int, @factor: index, "
    "@offset: index)",
    "Tensorize": f"tensorize(block_or_loop: block|loop, @tensor_intrin: str, {_KEEP})",
    "TransformBlockLayout": "transform_block_layout(block: block, @index_map: map)",
    "TransformLayout": "transform_layout(block: block, @buffer: buffer, index_map: map, "
    "@pad_value: map|None, @assume_injective_transform: bool)",
    "Unannotate": "unannotate(block_or_loop: block|loop, @ann_key: str)",
    "Unroll": "unroll(loop: loop)",
    "UnsafeHideBufferAccess": "unsafe_hide_buffer_access(block: block, buf_type: str, "
    "buf_index_array: list[index])",
    "UnsafeSetDType": "unsafe_set_dtype(block: block, @buffer_index: index, @dtype: str)",
    "Vectorize": "vectorize(loop: loop)",
    "WriteAt": f"write_at(loop: loop, block: block, {_WRITE}) -> block",
}


@hookimpl
def tvmreg_instruction_kinds() -> Iterator[InstructionKindDef]:
    kinds = {
        name: InstructionKindDef(name, stock=True).set_is_pure(name in _PURE).set_call(call)
        for name, call in {**_PURE, **_IMPURE}.items()
    }
    for name, check in _CHECKS.items():
        kinds[name].set_check(check)
    for name, release, upgrade in _UPGRADES:
        kinds[name].add_change(release, upgrade)
    kinds["GetSBlock"].add_change("0.24", renamed_from="GetBlock")
    meaning = "its padding is an amount to add, where later releases pad to a multiple of it"
    kinds["PadEinsum"].add_change("0.13", warning=meaning, looks_new=_pads_to_multiples)
    yield from kinds.values()
    yield InstructionKindDef("SetAxisSeparator", until="0.25", stock=True)


def _require(holds: object, message: str) -> None:
    if not holds:
        raise ValueError(message)


def _loops(least: int) -> OfInstruction:
    def check(inputs: list[Any], *_: Any) -> None:
        _require(
            len(inputs) >= least, f"it needs {least} {'loop' if least == 1 else 'loops'} or more"
        )
        _require(len(set(inputs)) == len(inputs), "it names a loop twice")

    return check


def _factors(inputs: list[Any], attrs: Any, decision: None, outputs: list[str]) -> None:
    factors = inputs[1:]
    _require(len(outputs) >= len(factors), f"it makes {len(factors)} loops, not {len(outputs)}")
    _require(factors, "it needs factors")
    _require(factors.count("None") < 2, "at most one factor can be None")
    _require(all(f > 0 for f in factors if type(f) is int), "each factor must be positive")


def _split(inputs: list[Any], attrs: Any, decision: None, outputs: list[str]) -> None:
    _factors(inputs, attrs, decision, outputs)
    _require(len(outputs) < len(inputs), f"it makes {len(inputs) - 1} loops, not {len(outputs)}")


def _categorical(inputs: Any, attrs: Any, decision: int | None, outputs: Any) -> None:
    candidates, probs = attrs
    _require(candidates and len(candidates) == len(probs), "each candidate needs one probability")
    if decision is not None and not 0 <= decision < len(candidates):
        last = len(candidates) - 1
        raise ValueError(
            f"the decision {decision} is no position among the candidates, 0 to {last}"
        )


def _location(inputs: Any, attrs: Any, decision: int | None, outputs: Any) -> None:
    _require((decision or 0) >= -2, "the decision is a position, -1 for root or -2 for inline")


def _tile(inputs: Any, attrs: Any, decision: list[int] | None, outputs: list[str]) -> None:
    count = attrs[0]
    _require(len(outputs) == count > 0, f"n is {count}, but it has {len(outputs)} outputs")
    if decision is not None:
        _require(len(decision) == count, f"n is {count}, but it decided on {len(decision)} factors")
        _require(count > 1, "TVM cannot replay a decision of one factor")
        # -1 stands first for a loop of unknown length. On a 0, TVM dies dividing by it.
        valid = min(decision[1:]) > 0 and (decision[0] > 0 or decision[0] == -1)
        _require(valid, "each factor of the decision must be positive")


def _perfect_tile(inputs: Any, attrs: Any, decision: Any, outputs: list[str]) -> None:
    _tile(inputs, attrs, decision, outputs)
    _require(attrs[1] > 0 or attrs[1] == -1, "max_innermost_factor must be positive, or -1")


def _partitioned_tile(inputs: Any, attrs: Any, decision: Any, outputs: list[str]) -> None:
    count, position, factor = attrs
    _tile(inputs, attrs, decision, outputs)
    _require(0 <= position <= count - (factor > 1), f"partition_pos must be from 0 to {count - 1}")
    _require(factor > 0, "innerpart_factor must be positive")


_CHECKS: dict[str, OfInstruction] = {
    "Blockize": lambda inputs, *_: _require(inputs[0], "it needs blocks"),
    "Fuse": _loops(1),
    "LoopPartition": _factors,
    "Merge": _loops(2),
    "Reorder": _loops(0),
    "SampleCategorical": _categorical,
    "SampleComputeLocation": _location,
    "SamplePartitionedTile": _partitioned_tile,
    "SamplePerfectTile": _perfect_tile,
    "Split": _split,
    "StorageAlign": lambda _, attrs, *__: _require(attrs[2], "the factor must be positive"),
}


def _pads_to_multiples(inputs: list[Any], attrs: Any) -> bool:
    """An axis that needs no padding has 0 as an amount, and 1 as a multiple. Tiles are even."""
    match attrs:
        case [[*padding]] if all(type(size) is int and size > 0 for size in padding):
            tiles = [size for size in padding if size != 1]
            return bool(tiles) and all(size % 2 == 0 for size in tiles)
    return False


def _new_attr(position: int, value: object) -> Upgrade:
    return lambda inputs, attrs: (inputs, [*attrs, value] if len(attrs) == position else attrs)


def _consumers(inputs: list[Any], attrs: Any) -> tuple[list[Any], Any]:
    return [*inputs, []] if len(inputs) == 1 else inputs, attrs


def _map_as_input(inputs: list[Any], attrs: Any) -> tuple[list[Any], Any]:
    if len(inputs) != 1 or len(attrs) != 4:
        return inputs, attrs
    index, access, index_map, pad_value = attrs
    return [*inputs, index_map], [index, access, pad_value, False]


def _pad_value(inputs: list[Any], attrs: Any) -> tuple[list[Any], Any]:
    return _new_attr(3, None)(inputs, attrs) if len(inputs) == 1 else (inputs, attrs)


def _no_buffer_index(inputs: list[Any], attrs: Any) -> tuple[list[Any], Any]:
    is_old = len(attrs) == 1 and type(attrs[0]) is int
    _require(not is_old, "its buffer index has no counterpart since TVM 0.12")
    return inputs, attrs


_UPGRADES: list[tuple[str, str, Upgrade]] = [
    ("Split", "0.9", _new_attr(0, 1)),
    ("Fuse", "0.9", _new_attr(0, 1)),
    ("ComputeAt", "0.10", _new_attr(1, -1)),
    ("ReverseComputeAt", "0.10", _new_attr(1, -1)),
    ("CacheRead", "0.10", _consumers),
    ("TransformLayout", "0.10", _pad_value),
    ("CacheWrite", "0.11", _consumers),
    ("Blockize", "0.11", _new_attr(0, True)),
    ("Tensorize", "0.11", _new_attr(1, True)),
    ("TransformLayout", "0.12", _map_as_input),
    ("CacheIndex", "0.12", _no_buffer_index),
    ("Split", "0.17", _new_attr(1, 0)),
]
