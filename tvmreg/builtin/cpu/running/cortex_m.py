"""Running a static library for a Cortex-M in firmware, on a board of qemu-system-arm."""

import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from tvmreg import Emulation, EmulatorDef, RunJob, hookimpl
from tvmreg.builtin.cpu.code.backend import cpu_under
from tvmreg.builtin.cpu.linkers import systems
from tvmreg.llvm import STOCK

_FIRMWARE = os.path.join(os.path.dirname(__file__), "firmware.c")
_MIB = 2**20
_STACK = _MIB


class _Board(NamedTuple):
    """It starts from the table at `vectors`. All else goes into its largest memory."""

    cpu: str
    options: str
    vectors: int
    memory: int
    size: int = 16 * _MIB


# As in hw/arm/microbit.c, mps2.c and mps2-tz.c of qemu.
_BOARDS = (
    _Board(
        "cortex-m0", f"microbit -global nrf51-soc.sram-size={256 * _MIB}", 0, 0x20000000, 256 * _MIB
    ),
    _Board("cortex-m3", "mps2-an385", 0, 0x21000000),
    _Board("cortex-m4", "mps2-an386", 0, 0x21000000),
    _Board("cortex-m7", "mps2-an500", 0, 0x60000000),
    _Board("cortex-m33", "mps2-an505", 0x10000000, 0x80000000),
    _Board("cortex-m55", "mps3-an547", 0, 0x60000000, 256 * _MIB),
)


@hookimpl
def tvmreg_emulators() -> Iterator[EmulatorDef]:
    yield EmulatorDef("qemu-system", _prepare, doc="For a library of aot on a Cortex-M.")


def _prepare(job: RunJob) -> Emulation | None:
    cpu = job.target.cpu or cpu_under(job.target, job.triple)
    if "mclass" not in cpu.features or job.form != "static":
        return None
    if not (qemu := shutil.which("qemu-system-arm")):
        raise FileNotFoundError(
            "qemu-system-arm is not installed. On Debian and Ubuntu, install that package."
        )
    wanted = cpu.instructions
    board = min(_BOARDS, key=lambda b: (len(wanted - _has(b)), len(_has(b) - wanted)))
    if os.path.getsize(job.library) > board.size - 2 * _STACK:
        raise ValueError(f"qemu's {board.cpu} has only {board.size // _MIB} MiB of memory")
    script = systems.write(os.path.join(job.scratch, "firmware.ld"), _linker_script(board))
    command = [qemu, "-M", *board.options.split(), "-semihosting"]
    command += ["-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"]
    command += ["-kernel", job.compile(_FIRMWARE, "-T", script, "-Wl,-e,reset")]
    return Emulation(command, f"qemu's {board.cpu}", wanted - _has(board), _has(board) - wanted)


def _has(board: _Board) -> frozenset[str]:
    cpu = STOCK.cpu("thumb-none-eabi", board.cpu, [])
    return cpu.instructions if cpu else frozenset()


def _linker_script(board: _Board) -> str:
    return f"""\
SECTIONS {{
  .vectors {board.vectors} : {{ KEEP(*(.vectors)) }}
  .text {board.memory} : {{ *(.text* .rodata*) }}
  .data : {{ *(.data* .bss*) }}
  heap_start = ALIGN(64);
  stack_top = {board.memory + board.size};
  heap_end = stack_top - {_STACK};
  /DISCARD/ : {{ *(.note* .ARM.exidx* .ARM.extab*) }}
}}"""
