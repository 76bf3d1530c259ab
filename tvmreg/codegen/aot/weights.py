"""The objects that hold a model's weights as read-only data, one for each constant pool."""

import os

from tvmreg.bridge import exporting
from tvmreg.codegen.aot.layout import FilledPool
from tvmreg.llvm import Triple


def write_pool(
    pool: FilledPool,
    symbol: str,
    alignment: int,
    triple: Triple,
    order: str,
    target: str,
    path: str,
) -> None:
    """`order` is the device's byte order, and `target` TVM's text for its target."""
    with open(data := f"{path}.bin", "wb") as file:
        for block, offset in pool.offsets.items():
            assert block.array is not None
            is_swapped = order == "big" and block.item_size > 1
            file.seek(offset)
            file.write(
                (block.array.byteswap() if is_swapped else block.array).reshape(-1).view("u1").data
            )
        file.truncate(max(pool.size, 1))
    alignment = max([alignment, *(block.item_size for block in pool.offsets)])
    name = f"_{symbol}" if triple.is_apple else symbol
    # A linker script can place a pool by its section.
    section = f".rodata.{pool.name or 'tvmreg'}.{symbol}"
    if triple.is_apple:
        start, end = [".const", f".private_extern {name}"], list[str]()
    elif triple.is_windows:
        start, end = ['.section .rdata,"dr"'], []
    elif triple.text.startswith("wasm"):
        start = [f'.section {section},"",@', f".hidden {name}", f".type {name},@object"]
        end = [f".size {name}, {max(pool.size, 1)}"]
    else:
        start, end = [f'.section {section},"a"', f".hidden {name}"], []
    lines = [*start, f".globl {name}", f".balign {alignment}", f"{name}:"]
    exporting.write_object(exporting.including(lines, data, end), target, path)
    os.remove(data)
