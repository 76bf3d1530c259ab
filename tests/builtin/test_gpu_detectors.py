import os

import pytest

import tvmreg
from tvmreg.builtin import programs

from helpers import refused, run, run_json

TWO_GPUS = "echo 'NVIDIA H100 80GB HBM3, 9.0'; echo 'Quadro RTX 4000, with a comma, 7.5'"
ROCMINFO = "echo '  Name:   AMD EPYC'; echo '  Name:   gfx1100  '; echo '  Name:  amdgcn--gfx1100'"


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Puts shell scripts on an otherwise empty PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    for variable in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        monkeypatch.delenv(variable, raising=False)

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


def test_detect_finds_the_cpu_and_the_gpus(fake):
    fake("nvidia-smi", TWO_GPUS)
    fake("rocminfo", ROCMINFO)
    cpu, *gpus = run_json("detect", "--json")
    assert 1 <= cpu["num-cores"] <= len(os.sched_getaffinity(0))
    assert [gpu.get("arch") or gpu["mcpu"] for gpu in gpus] == ["sm_90a", "sm_75", "gfx1100"]
    assert (gpus[2]["thread_warp_size"], gpus[2]["max_threads_per_block"]) == (32, 1024)
    printed = run("detect").stdout.splitlines()
    assert [tvmreg.target(line).export() for line in printed] == [cpu, *gpus]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "not installed"),
        ("/bin/sleep 60 & /bin/sleep 60", "did not answer"),
        ("printf 'Segfault \\033[2J\\377'", "Segfault"),
        ("echo 'no driver'; exit 9", "no driver"),
    ],
)
@pytest.mark.parametrize(("tool", "kind"), [("nvidia-smi", "cuda"), ("rocminfo", "rocm")])
def test_a_bad_tool_gives_a_clear_message(fake, monkeypatch, tool, kind, script, said):
    monkeypatch.setattr(programs, "TIMEOUT_SECONDS", 0.2 if said == "did not answer" else 30)
    if script:
        fake(tool, script)
    result = run("detect")
    assert (result.exit_code, result.stdout.count("\n"), "\x1b" in result.stderr) == (0, 1, False)
    (error,) = refused(tvmreg.target, {"kind": kind, "from_device": 0})
    assert (error.path, said in error.message, error.message in result.stderr) == (
        "from_device",
        True,
        True,
    )


def test_from_device_fills_what_is_unset(fake, monkeypatch):
    fake("nvidia-smi", TWO_GPUS)
    attrs = tvmreg.target("cuda -from_device=1 -max_threads_per_block=64").attrs
    assert (attrs["arch"], attrs["max_threads_per_block"]) == ("sm_75", 64)
    assert "has 2 cuda devices" in refused(tvmreg.target, "cuda -from_device=2")[0].message
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert tvmreg.target("cuda -from_device=0").attrs["arch"] == "sm_75"


def test_nothing_looks_at_the_machine_unasked(fake, tmp_path):
    fake("nvidia-smi", f"echo > {tmp_path}/ran")
    tvmreg.target("cuda", complete=True)
    tvmreg.target("cuda -from_device=0", checks=False)
    assert not (tmp_path / "ran").exists()
