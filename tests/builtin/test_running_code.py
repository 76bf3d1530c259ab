"""What tvmreg accepts gives right numbers, and what it repairs or warns of really does not."""

import pytest

import tvmreg
from tvmreg.bridge.reflection.forked import ask_each

import emulated
from helpers import with_boards

TAGS = emulated.cpu_tags(with_boards())


@pytest.fixture(scope="module")
def verdicts(tvm, tool, tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("kernels"), emulated.kernels(tvm)

    def run(target):
        system, qemu = emulated.system_of(target)
        for name in (f"{system}-gcc", *qemu[:1]):
            tool(name)
        (answer,) = ask_each(lambda _: emulated.verdicts(tvm, module, target, folder), [None])
        assert not answer.error, answer.log
        return answer.value

    return run


@pytest.mark.parametrize("tag", TAGS)
def test_no_tag_gives_wrong_numbers(verdicts, tag):
    found = verdicts(TAGS[tag])
    if "avx512f" in TAGS[tag].cpu.features and not emulated.has_avx512():
        # No qemu has it. Kernels that happen to do without it still run.
        assert set(found.values()) == {"right", "not-run"}, found
    else:
        assert set(found.values()) == {"right"}, found


def test_without_its_repair_the_pis_casts_are_wrong(verdicts):
    found = verdicts(tvmreg.target("arm/rasp3b", ignore=["short-triple"]))
    assert (found["casts"], found["libm"]) == ("wrong", "right")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("-mtriple=armv6-linux-gnueabihf -mcpu=arm1176jz-s", "no-float-unit"),
        ("-mtriple=thumbv6-linux-gnueabihf -mcpu=arm1176jzf-s", "no-float-unit"),
        ("-mtriple=armv6-linux-gnueabihf -mcpu=arm1176jzf-s -mattr=+soft-float", "no-float-unit"),
        ("-mtriple=armv7a-unknown-linux-uclibceabihf", "float-abi"),
        ("-mtriple=aarch64-linux-gnu -mattr=+call-saved-x12", "unsafe-feature"),
        ("-mtriple=i686-linux-gnu -mcpu=i486 -mattr=-32bit-mode", "unsafe-feature"),
        ("-mtriple=x86_64-linux-gnu -mcpu=atom -mattr=+x32", "unsafe-feature"),
        ("-mtriple=armv6-linux-gnueabihf -mcpu=cortex-a17 -mattr=-v6k", "unsafe-feature"),
    ],
)
def test_a_warning_is_of_wrong_numbers(verdicts, options, code):
    target = tvmreg.target(f"llvm {options}")
    assert [f.code for f in target.findings if f.severity == "warning"] == [code]
    assert "wrong" in verdicts(target).values()


SHORT_TRIPLES = """
    x86_64-linux-gnu x86_64-linux-musl x86_64-linux-android x86_64-linux-gnux32 i686-linux-gnu
    i686-linux-android aarch64-linux-gnu aarch64-linux-musl aarch64-linux-android24 aarch64-none-elf
    aarch64-linux-ohos aarch64-fuchsia armv7a-linux-gnueabihf armv7a-linux-gnueabi armv7a-linux-gnu
    armv7a-linux-androideabi armv7a-linux-musleabihf armv7a-none-eabi armv7a-eabi riscv64-linux-gnu
    riscv64-linux-android powerpc64le-linux-gnu powerpc64-linux-musl s390x-linux-gnu
    loongarch64-linux-gnu loongarch64-linux-gnusf mips64el-linux-gnuabin32 wasm32-wasi
"""


def test_a_triple_is_repaired_exactly_where_that_changes_the_code(tvm):
    """LLVM also joins a sine and a cosine into one call once it sees glibc, which harms nobody."""
    te = tvm.te
    inputs = [te.placeholder((3, 5), "int32", name=f"a{i}") for i in range(24)]

    def formula(i, j):  # It needs many registers, a division and libm.
        total = sum((x[i, j] * x[0, j] for x in inputs[1:]), inputs[0][i, j])
        return te.exp((total // inputs[0][i, j]).astype("float32")).astype("int64")

    kernel = te.create_prim_func([*inputs, te.compute((3, 5), formula)])

    def code_for(triple):
        target = tvm.target.Target({"kind": "llvm", "mtriple": triple})
        lines = tvm.tirx.build(kernel, target=target).inspect_source("asm").splitlines()
        return [line for line in lines if not line.lstrip().startswith((".", "@", "#", "//"))]

    for short in SHORT_TRIPLES.split():
        ordered = tvmreg.llvm.STOCK.triple(short).ordered
        before, after = ask_each(code_for, [short, ordered])
        assert (before.error, after.error) == ("", "")
        target = tvmreg.target({"kind": "llvm", "mtriple": short})
        assert target.attrs["mtriple"] == (short if before.value == after.value else ordered)
        assert target.features == tvmreg.target(f"llvm -mtriple={short}", checks=False).features
