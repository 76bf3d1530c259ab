"""The examples of docs/running.md."""

import os
import shutil
import sys

from test_docs import save_files

import tvmreg.builtin.cpu.running as running

from helpers import ROOT, process, python, succeeded

FETCH = """
import fs from "fs";
const headers = { "Content-Type": "application/wasm" };
globalThis.fetch = async (path) => new Response(fs.readFileSync(path), { headers });
await import("./page.mjs");
"""
BOARD = """
#include <stddef.h>
int classify(const float *, float *);
void put(const void *, size_t);
void report_fault(const char *cause) {}
int main(int count, char **words) {
  float x[] = {-1, 0, 1, 2}, y[4];
  if (!classify(x, y) && y[0] == -1 && y[3] == 4) put("right", 5);
}
"""
SCRIPT = """SECTIONS { .text 0 : { KEEP(*(.vectors)) *(.text* .rodata*) }
  .bss 0x20000000 : { *(.bss*) } heap_start = .; heap_end = .; stack_top = 0x20018000; }"""


def test_each_example_gives_the_models_numbers(tvm, tool, folder):
    save_files(ROOT / "docs/running.md", folder)
    shutil.copy(ROOT / "docs/example/model.py", folder)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    build = f"{tool('cmake')} -B out . && cmake --build out && tvmreg build model.py -f board.toml"
    succeeded(process("sh", "-ec", f". ./build.sh; {build}", env={"PATH": path}))
    (folder / "node.mjs").write_text(FETCH)
    for command in (
        ["out/example"],
        [sys.executable, "run.py"],
        [tool("node"), "node.mjs"],
        ["./with_vm"],
    ):
        assert list(map(float, succeeded(process(*command)).split())) == [-1, 0, 2, 4]

    (folder / "board.c").write_text(BOARD)
    (folder / "board.ld").write_text(SCRIPT)
    start = os.path.join(os.path.dirname(running.__file__), "firmware.c")
    flags = "-target thumb-freestanding-eabihf -mcpu=cortex_m4+vfp4d16sp -O2 -Idist -Wl,-e,reset -T"
    files = "board.ld", start, "board.c", "firmware.c", "dist/board.a"
    succeeded(python("-m", "ziglang", "cc", *flags.split(), *files, "-o", "board.elf"))
    board = "-M mps2-an386 -semihosting -display none -kernel board.elf"
    assert process(tool("qemu-system-arm"), *board.split(), timeout=60).stdout == "right"
