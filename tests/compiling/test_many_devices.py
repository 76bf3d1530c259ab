"""One file builds a model for many devices, and each gets what it can load."""

import re
import tarfile

import pytest

import tvmreg

import models
from helpers import process, succeeded

AARCH64 = {"kind": "llvm", "mtriple": "aarch64-linux-gnu"}
# Each build with its architecture, and the newest glibc that it may need.
ANDROID = {"kind": "llvm", "mtriple": "aarch64-linux-android24"}
LIBRARIES = {
    "v2": ({**models.X86, "mcpu": "x86-64-v2"}, "x86_64", "2.17"),
    "v4": ({**models.X86, "mcpu": "x86-64-v4"}, "x86_64", "2.17"),
    "compiled": ({"target": models.X86, "executor": {"exec-mode": "compiled"}}, "x86_64", "2.17"),
    "pi3": ({"tag": "arm/rasp3b"}, "arm", "2.17"),
    "pi4": ({"tag": "raspberry-pi/4b-aarch64"}, "aarch64", "2.17"),
    "graviton": ({**AARCH64, "mcpu": "neoverse-v1"}, "aarch64", "2.17"),
    "u74": ({"tag": "riscv/sifive-u74"}, "riscv64", "2.27"),
    "k1": ({"tag": "riscv/licheepi3a"}, "riscv64", "2.27"),
    "android": ({"target": ANDROID}, "aarch64", None),
    "android_libm": ({"target": ANDROID, "pipeline": "default"}, "aarch64", None),
    "orin": ({"tag": "nvidia/jetson-agx-orin-64gb"}, "aarch64", "2.17"),
    "a100": ({"tag": "nvidia/nvidia-a100"}, "x86_64", "2.17"),
    "h100": ({"tag": "nvidia/nvidia-h100"}, "x86_64", "2.17"),
    "gcc": ({"target": AARCH64, "link": {"linker": "gcc"}}, "aarch64", "2.99"),
    "clang": ({"target": "arm/rasp3b", "link": {"linker": "clang"}}, "arm", "2.99"),
}
ARCHIVES = {
    "static": {"target": models.X86, "runtime": {"system-lib": True}},
    "ios": {"kind": "llvm", "mtriple": "arm64-apple-ios"},
    "wasm": {"kind": "llvm", "mtriple": "wasm32-unknown-unknown-wasm"},
    "hexagon": {"tag": "qcom/hexagon-v68"},
    "c": {"kind": "c"},
}
MAC = {"kind": "llvm", "mtriple": "arm64-apple-macos"}


@pytest.fixture(scope="module")
def built(tvm, tool, tmp_path_factory):
    for name in ("readelf", "aarch64-linux-gnu-gcc", "clang-22"):
        tool(name)
    folder = tmp_path_factory.mktemp("devices")
    models.write_onnx(folder / "m.onnx")
    builds = {name: spec for name, (spec, *_) in LIBRARIES.items()}
    models.write_builds(folder, mac=MAC, **builds, **ARCHIVES)
    rows = models.build("m.onnx", cwd=folder)
    assert {
        name: models.errors_of(row) for name, row in rows.items() if row["status"] != "built"
    } == {}
    return folder, rows


def version(text):
    return tuple(map(int, text.split(".")))


# One test, so that one worker builds them.
def test_every_device_gets_its_artifact(tvm, built, tmp_path):
    folder, rows = built
    dist = folder / "dist"
    for name, (_, architecture, glibc) in LIBRARIES.items():
        assert rows[name]["path"] == f"dist/{name}.so"
        check_library(dist / f"{name}.so", architecture, glibc)
    for name in ARCHIVES:
        (note,) = (each for each in rows[name]["findings"] if each["code"] == "not-linked")
        assert note["hint"]
        assert (
            tvmreg.artifact(dist / f"{name}.tar").build == tvmreg.load(folder / "tvmreg.toml")[name]
        )
    check_archives(dist)
    assert (dist / "mac.dylib").read_bytes()[:4] == b"\xcf\xfa\xed\xfe"
    assert tvmreg.artifact(dist / "mac.dylib").needs["architecture"] == "aarch64"
    check_machine_code(dist)
    check_numbers(tvm, folder)
    stripped = tmp_path / "stripped.so"
    succeeded(process("strip", "--strip-all", dist / "v2.so", "-o", stripped))
    assert tvmreg.artifact(stripped).build == tvmreg.load(folder / "tvmreg.toml")["v2"]


def check_library(path, architecture, glibc):
    needs, symbols = tvmreg.artifact(path).needs, models.undefined(path)
    assert needs["architecture"] == architecture
    foreign = {name for name in symbols if not name.startswith("TVM") and "@" not in name}
    # The pipeline cpu has an exp of its own.
    assert foreign == ({"expf"} if path.stem == "android_libm" else set()), path
    versions = re.findall(r"@GLIBC_([0-9.]+)", " ".join(symbols))
    assert needs["glibc"] == max(versions, key=version, default=None)
    assert all(version(each) <= version(glibc) for each in versions)
    assert str(path.parent.parent).encode() not in path.read_bytes()


def check_archives(dist):
    def first_bytes(name, member):
        with tarfile.open(dist / f"{name}.tar") as archive:
            return archive.extractfile(member).read(20)

    assert first_bytes("wasm", "lib0.o").startswith(b"\0asm")
    assert first_bytes("hexagon", "lib0.o")[18] == 164  # EM_HEXAGON
    assert first_bytes("c", "lib0.c").startswith(b"// tvm target")


def check_machine_code(dist):
    """A fatbin's entry states its architecture 28 bytes in, after the header's 16."""
    for name, number in {"a100": 80, "h100": 90, "orin": 87}.items():
        data = (dist / f"{name}.so").read_bytes()
        assert data[data.index(b"\x50\xed\x55\xba") + 44] == number
        assert b"__global__" not in data


def check_numbers(tvm, folder):
    import numpy as np
    import onnxruntime

    x = np.random.default_rng(1).normal(size=(3, 16)).astype("float32")
    (right,) = onnxruntime.InferenceSession(folder / "m.onnx").run(None, {"x": x})
    for name in ("v2", "compiled"):
        assert np.allclose(models.call(tvm, folder / f"dist/{name}.so", x), right, atol=2e-3)
