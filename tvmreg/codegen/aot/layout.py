"""Giving each block its place in a pool. Blocks that are never live at once share memory."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import series, show
from tvmreg.codegen.aot.program import Block, Copy, Fork, Invoke, Step, in_order
from tvmreg.model.pools import POOLS, MemoryPool

# For each block, the numbers of the first and the last step that use it.
Lifetimes = Mapping[Block, tuple[int, int]]


class FilledPool(NamedTuple):
    """`name` is empty for the one pool of a build that lists none. `size` is what it must have."""

    name: str
    size: int
    offsets: Mapping[Block, int]


class _Room(NamedTuple):
    """A pool's `limit`, and the `slack` by which a pointer to it may have to be aligned."""

    name: str
    limit: float
    slack: int


def lifetimes(steps: Sequence[Step], scratch: Mapping[int, Block]) -> Lifetimes:
    """Of the weights and the temporary blocks. `scratch` is by the `id` of each call."""
    found: dict[Block, tuple[int, int]] = {}
    for number, step in enumerate(in_order(steps)):
        match step:
            case Invoke():
                used = [*(view.block for view in step.views), scratch[id(step)]]
            case Copy():
                used = [step.source, step.destination]
            case Fork():
                used = [step.condition]
        for block in (each.settled for each in used):
            if block.sort != "given":
                found[block] = found.get(block, (number,))[0], number
    return found


def most_live(lives: Lifetimes) -> int:
    """No plan can do with fewer bytes of workspace."""
    changes: dict[int, int] = defaultdict(int)
    for block, (first, last) in lives.items():
        if block.sort == "temporary":
            changes[first] += block.size
            changes[last + 1] -= block.size
    return max(accumulate(changes[number] for number in sorted(changes)), default=0)


def workspaces(
    lives: Lifetimes, pools: Sequence[MemoryPool], alignment: int, slack: int
) -> list[FilledPool]:
    """Raises ConfigError if they do not fit. An earlier pool is filled first.

    A run may skip `slack` bytes at the start of each, to align it.
    """
    own = {block: life for block, life in lives.items() if block.sort == "temporary"}
    beside = _overlapping(own)
    orders: list[Callable[[Block], object]] = [
        lambda block: -block.size,
        lambda block: (-block.size, -own[block][0]),
        lambda block: -block.size * (own[block][1] - own[block][0] + 1),
        lambda block: (own[block][0] - own[block][1], -block.size),
        lambda block: own[block],
        lambda block: -own[block][1],
    ]

    def best(rooms: Sequence[_Room]) -> list[FilledPool] | None:
        plans = (_fitted(sorted(own, key=key), beside, rooms, alignment) for key in orders)  # type: ignore[arg-type]
        return min(filter(None, plans), key=lambda plan: [p.size for p in plan][::-1], default=None)

    if plan := best(_rooms(pools, slack)):
        return plan
    needed = sum(pool.size for pool in best(_rooms((), slack)) or ())
    raise _too_large(POOLS[0], "workspace", needed, list(own), pools)


def constants(lives: Lifetimes, pools: Sequence[MemoryPool], alignment: int) -> list[FilledPool]:
    """Raises ConfigError if they do not fit. In a pool they lie in the order of their use."""
    weights, rooms = [block for block in lives if block.sort == "weight"], _rooms(pools, 0)
    ends, homes = [0] * len(rooms), dict[Block, int]()
    for block in sorted(weights, key=lambda block: -block.size):
        size = _aligned(block.size, block, alignment)
        number = next((n for n, room in enumerate(rooms) if ends[n] + size <= room.limit), None)
        if number is None:
            total = sum(_aligned(each.size, each, alignment) for each in weights)
            raise _too_large(POOLS[1], "weights", total, weights, pools)
        homes[block] = number
        ends[number] += size
    filled = []
    for number, room in enumerate(rooms):
        # With the widest elements first, no block needs more padding than was counted.
        own = sorted(
            (b for b in weights if homes[b] == number), key=lambda b: -max(b.item_size, alignment)
        )
        offsets = accumulate((_aligned(b.size, b, alignment) for b in own), initial=0)
        filled.append(FilledPool(room.name, ends[number], dict(zip(own, offsets, strict=False))))
    return filled


def _rooms(pools: Sequence[MemoryPool], slack: int) -> list[_Room]:
    limits = [
        (p.pool_name, p.size_hint_bytes if p.size_hint_bytes > 0 else math.inf) for p in pools
    ]
    return [_Room(name, limit, slack) for name, limit in limits or [("", math.inf)]]


def _aligned(offset: int, block: Block, alignment: int) -> int:
    return offset + -offset % max(alignment, block.item_size)


def _overlapping(lives: Lifetimes) -> dict[Block, list[Block]]:
    beside: dict[Block, list[Block]] = {}
    live: list[Block] = []
    for block in sorted(lives, key=lambda block: lives[block]):
        live = [other for other in live if lives[other][1] >= lives[block][0]]
        beside[block] = list(live)
        for other in live:
            beside[other].append(block)
        live.append(block)
    return beside


def _fitted(
    blocks: Sequence[Block],
    beside: Mapping[Block, Sequence[Block]],
    rooms: Sequence[_Room],
    alignment: int,
) -> list[FilledPool] | None:
    """Each block in turn takes the lowest place that is free for all of its life."""
    placed: list[dict[Block, int]] = [{} for _ in rooms]
    for block in blocks:
        for room, offsets in zip(rooms, placed, strict=True):
            start = 0
            for offset, size in sorted((offsets[b], b.size) for b in beside[block] if b in offsets):
                if start + block.size <= offset:
                    break
                start = max(start, _aligned(offset + size, block, alignment))
            if not block.size or start + block.size + room.slack <= room.limit:
                offsets[block] = start
                break
        else:
            return None
    ends = (max((at + b.size for b, at in offsets.items()), default=0) for offsets in placed)
    return [
        # C has no array of no bytes.
        FilledPool(room.name, end + room.slack if end else 1, offsets)
        for room, end, offsets in zip(rooms, ends, placed, strict=True)
    ]


def _too_large(
    key: str, what: str, needed: int, blocks: Sequence[Block], pools: Sequence[MemoryPool]
) -> ConfigError:
    sizes = series((f"{show(p.pool_name)} has {p.size_hint_bytes}" for p in pools), "and")
    message = f"the model needs {needed} bytes for its {what}, and {sizes}"
    largest = sorted(blocks, key=lambda block: -block.size)[:3]
    listed = series((f"{block.name} with {block.size} bytes" for block in largest), "and")
    hint = f"Its largest tensors are {listed}. A tensor lies whole in one pool."
    return refusal("pool-too-small", message, hint, (key,))
