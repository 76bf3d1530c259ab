"""A library that is old or damaged is never chosen, kept or called right."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest

import tvmreg

import models
from helpers import process, python, refused, run
from models import X86

FAST = {**X86, "mcpu": "x86-64-v2"}


def codes(findings):
    return [finding.code for finding in findings if finding.severity != "note"]


def zero(path, start, size):
    data = bytearray(Path(path).read_bytes())
    assert any(data[start : start + size])
    data[start : start + size] = bytes(len(data[start : start + size]))
    Path(path).write_bytes(data)


def place_of_weights(path):
    import numpy as np

    first = np.random.default_rng(0).normal(size=1).astype("float32")
    return Path(path).read_bytes().index(first.tobytes())


def test_select_refuses_a_folder_with_two_versions_of_one_model(project):
    models.write_builds(project, fast=FAST)
    models.build("m.onnx")
    models.write_onnx("m.onnx", seed=1)
    models.write_builds(project, v3=X86)
    assert "mixed-models" in [f["code"] for f in models.build("m.onnx")["v3"]["findings"]]
    (error,) = refused(tvmreg.select, "dist")
    assert error.code == "mixed-models"
    assert all(name in error.message for name in ("m.onnx", "fast.so", "v3.so"))
    assert python("-m", "tvmreg", "verify", "m.onnx", "--strict").returncode == 1
    assert sorted(os.listdir("dist")) == ["fast.so", "v3.so"]


def test_other_models_and_other_shapes_may_share_a_folder(project):
    models.build("m.onnx")
    models.write_builds(project, one=X86)
    models.build("m.onnx", "--shape=x=1,16")
    models.write_onnx("other.onnx", seed=1)
    models.write_builds(project, other=FAST)
    assert "mixed-models" not in str(models.build("other.onnx"))
    assert tvmreg.select("dist").path.endswith("other.so")


@pytest.mark.parametrize("part", ["weights", "half"])
def test_a_damaged_library_is_refused_passed_over_and_built_anew(project, part):
    models.write_builds(project, cpu=X86, fast=FAST)
    models.build("m.onnx")
    size = os.path.getsize("dist/fast.so")
    start, count = (
        (place_of_weights("dist/fast.so"), 512) if part == "weights" else (size // 2, size)
    )
    zero("dist/fast.so", start, count)
    assert codes(tvmreg.artifact("dist/fast.so").findings) == ["bad-artifact"]
    assert run("inspect", "dist/fast.so").exit_code == 1
    assert tvmreg.runs_on("dist/fast.so").answer == "no"
    assert codes(refused(tvmreg.artifact("dist/fast.so").load)) == ["bad-artifact"]
    chosen = tvmreg.select("dist")
    assert (chosen.path, codes(chosen.findings)) == ("dist/cpu.so", ["bad-artifact"])
    assert models.statuses(models.build("m.onnx")) == {"cpu": "unchanged", "fast": "built"}
    assert tvmreg.select("dist").path == "dist/fast.so"


def test_the_checksum_survives_strip_and_holds_in_each_format(project, tool):
    builds = {
        "linux": X86,
        "mac": "llvm -mtriple=arm64-apple-macos",
        "windows": "llvm -mtriple=x86_64-pc-windows-msvc",
        "wasm": "llvm -mtriple=wasm32-unknown-unknown-wasm",
    }
    models.write_builds(project, **{name: {"target": each} for name, each in builds.items()})
    paths = [row["path"] for row in models.build("m.onnx").values()]
    size = os.path.getsize("dist/linux.so")
    assert process(tool("strip"), "dist/linux.so").returncode == 0
    assert os.path.getsize("dist/linux.so") < size
    assert set(models.statuses(models.build("m.onnx")).values()) == {"unchanged"}
    for path in paths:
        assert codes(tvmreg.artifact(path).findings) == []
        zero(path, place_of_weights(path), 4)
        assert codes(tvmreg.artifact(path).findings) == ["bad-artifact"]


def test_a_library_that_a_user_links_from_an_archive_is_not_damaged(tvm, folder, tool):
    tvmreg.build_config(X86).compile(models.small(tvm), "a.tar")
    with tarfile.open("a.tar") as archive:
        archive.extractall("objects", filter="data")
    assert process(tool("gcc"), "-shared", *Path("objects").iterdir(), "-o", "a.so").returncode == 0
    assert tvmreg.artifact("a.so").build
    assert codes(tvmreg.artifact("a.so").findings) == []


def test_a_model_that_is_replaced_before_it_is_loaded_gets_its_own_digest(project):
    shutil.copy("m.onnx", "first.onnx")
    models.write_onnx("second.onnx", seed=1)
    swapping = (
        "import os\n"
        "from tvmreg.compiling.model_files import ModelFile\n"
        "load = ModelFile.load\n"
        "def swapped(self):\n"
        "    if os.path.exists('second.onnx'): os.replace('second.onnx', 'm.onnx')\n"
        "    return load(self)\n"
        "ModelFile.load = swapped\n"
        "from tvmreg.cli import main; main()"
    )
    assert python("-c", swapping, "build", "m.onnx").returncode == 0
    assert models.statuses(models.build("m.onnx")) == {"cpu": "unchanged"}
    shutil.copy("first.onnx", "m.onnx")
    assert models.statuses(models.build("m.onnx")) == {"cpu": "built"}
