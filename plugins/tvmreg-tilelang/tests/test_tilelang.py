import json
from pathlib import Path

import pytest
import tvmreg_tilelang

import tvmreg
from tvmreg.testing import check_plugin

registry = tvmreg.Registry(plugins=[tvmreg_tilelang])
# The defaults of rocm, which tilelang's hip lacks.
HIP_LIMITS = {
    "max_num_threads": 256,
    "max_threads_per_block": 256,
    "max_shared_memory_per_block": 65536,
}


def recorded(name):
    return list(map(json.loads, Path(__file__).with_name(name).read_text().splitlines()))


def answers(key):
    rows = [row for row in recorded("tilelang.jsonl") if key in row]
    assert rows
    return pytest.mark.parametrize("row", rows, ids=lambda row: json.dumps(row["spec"]))


def said(spec):
    return [(f.severity, f.code, f.path) for f in registry.check(spec)]


def errors(spec):
    return [code for severity, code, _ in said(spec) if severity == "error"]


def test_the_declarations_are_sound():
    check_plugin(tvmreg_tilelang, examples=["cuda -arch=sm_80 -code=sm_80", "hip -mcpu=gfx942"])


@answers("target")
def test_a_target_is_the_one_that_tilelang_compiles_for(row):
    target = registry.target(row["spec"])
    ours, theirs = target.export(), row["target"]
    if ours["kind"] == "cutedsl":
        assert target.lower().keys == tuple(theirs["keys"])
        ours = {**ours, "kind": "cuda"}
    if "cutedsl" in theirs["keys"]:  # CuTe DSL ignores code, so a rule removes it.
        theirs = {key: value for key, value in theirs.items() if key != "code"}
    assert ours == ({**HIP_LIMITS, **theirs} if theirs["kind"] == "hip" else theirs)


@answers("refused")
def test_what_tilelang_refuses_is_an_error(row):
    assert errors(row["spec"])
    assert "plugin-error" not in errors(row["spec"])


@answers("nvcc")
def test_nvcc_is_told_what_tilelang_tells_it(row):
    theirs = row["nvcc"]
    if theirs[0].startswith("-arch=sm_"):
        number = theirs[0].removeprefix("-arch=sm_")
        theirs = ["-gencode", f"arch=compute_{number},code=sm_{number}"]
    assert registry.flags(row["spec"], "nvcc") == theirs


@answers("offload_arch")
def test_hipcc_is_told_what_tilelang_tells_it(row):
    assert registry.flags(row["spec"], "hipcc") == [f"--offload-arch={row['offload_arch']}"]


@pytest.mark.parametrize("row", recorded("nvcc.jsonl"), ids=lambda row: row["arch"])
def test_code_fits_arch_just_where_nvcc_makes_it(row):
    for other in recorded("nvcc.jsonl"):
        spec = {"kind": "cuda", "arch": row["arch"], "code": [other["arch"]]}
        assert errors(spec) == ([] if other["arch"] in row["code"] else ["unfit-cuda-code"])


@pytest.mark.parametrize(
    "spec",
    [
        "cuda -arch=sm_100f -code=sm_100a,sm_103a",
        "cuda -arch=sm_80 -code=sm_80,sm_90a",
        "cutedsl -arch=sm_90a",
        "hip -mcpu=gfx942",
        "hip -mcpu=gfx1201 -thread_warp_size=32",
        "ascend",
        "ascend -arch=dav-3510 -mcpu=dav-3510 -keys=pto,ascend -max_vector_bits=128",
    ],
)
def test_correct_input_draws_nothing(spec):
    assert said(spec) == []


@pytest.mark.parametrize(
    ("spec", "severity", "code", "path"),
    [
        ("cuda -arch=sm_80 -code=sm_80,sm_81", "error", "unknown-cuda-code", "code[1]"),
        ("cuda -arch=sm_80 -code=sm_80a", "error", "unknown-cuda-code", "code[0]"),
        ("cuda -arch=sm_80 -code=sm_80,sm_130", "warning", "unknown-cuda-code", "code[1]"),
        ("cuda -arch=sm_80 -code=sm_130,sm_75", "error", "unfit-cuda-code", "code[1]"),
        ("cuda -arch=sm_80 -code=sm_90", "note", "unfit-cuda-code", "code"),
        ("cutedsl -arch=sm_80 -code=sm_86", "warning", "cutedsl-code", "code"),
        ("cuda -arch=sm_80 -code=sm_86 -keys=cuda,gpu,cutedsl", "warning", "cutedsl-code", "code"),
        ("cutedsl -arch=sm_81", "error", "unknown-cuda-arch", "arch"),
        ("hip -mcpu=gfx94z", "error", "unknown-gfx", "mcpu"),
        ("hip -mcpu=gfx803", "warning", "hip-warp-size", "mcpu"),
        ("hip -mcpu=gfx1299", "note", "hip-warp-size", "thread_warp_size"),
        ("hip -mcpu=gfx1100 -thread_warp_size=64", "warning", "hip-warp-size", "thread_warp_size"),
        ("hip -mcpu=gfx1100 -mattr=+wavefrontsize64", "warning", "hip-warp-size", "mattr"),
        ("hip -mcpu=gfx1100 -mattr=+cumode", "warning", "hip-mattr", "mattr[0]"),
        ("hip -mcpu=gfx90a -mattr=-xnack", "note", "hip-mattr", "mattr[0]"),
        ("ascend -arch=dav-3501", "warning", "ascend-arch", "arch"),
        ("ascend -mcpu=Ascend950", "warning", "ascend-arch", "mcpu"),
        ("ascend -arch=dav-3510 -mcpu=dav-2201", "warning", "ascend-arch", "mcpu"),
        ("ascend -max_vector_bits=256", "warning", "ascend-ability", "max_vector_bits"),
        ("ascend -launch_grid_only=0", "warning", "ascend-ability", "launch_grid_only"),
    ],
)
def test_a_mistake_is_found_in_its_place(spec, severity, code, path):
    assert (severity, code, path) in said(spec)


@pytest.mark.parametrize(
    ("spec", "clean"),
    [
        ("ascend -arch=DAV_3510", "ascend -arch=dav-3510"),
        ("hip -mcpu=gfx1100 -mattr=+wavefrontsize64", "hip -mcpu=gfx1100"),
        ("hip -mcpu=gfx942 -mattr=+wavefrontsize32", "hip -mcpu=gfx942"),
    ],
)
def test_a_repair_gives_what_was_meant(spec, clean):
    assert registry.target(spec) == registry.target(clean)


def test_ptx_in_code_is_explained():
    (finding,) = registry.check("cuda -arch=sm_80 -code=sm_80,compute_80")
    assert "no PTX" in finding.hint


def test_cutedsl_builds_for_arch_whatever_code_says():
    flags = registry.flags("cutedsl -arch=sm_80 -code=sm_86", "nvcc")
    assert flags == ["-gencode", "arch=compute_80,code=sm_80"]


@pytest.mark.parametrize(
    ("spec", "tool"),
    [("cuda -arch=sm_86", "nvcc"), ("rocm -mcpu=gfx1100 -mattr=+wavefrontsize64", "hipcc")],
)
def test_stock_targets_stay_as_they_are(spec, tool):
    stock = tvmreg.Registry(plugins=[])
    assert registry.target(spec).export() == stock.target(spec).export()
    assert registry.flags(spec, tool) == stock.flags(spec, tool)


def test_without_the_plugin_code_says_where_it_is():
    (finding,) = tvmreg.Registry(plugins=[]).check("cuda -arch=sm_80 -code=sm_80")
    assert "./plugins/tvmreg-tilelang" in finding.hint


def test_code_decides_where_a_build_runs():
    build = registry.build_config({"target": {"kind": "cuda", "arch": "sm_80", "code": ["sm_90"]}})
    answers = [tvmreg.runs_on(build, f"cuda -arch={arch}").answer for arch in ("sm_80", "sm_90")]
    assert (answers[0], answers[1] != "no") == ("no", True)
