"""Records what tilelang and nvcc say of a spread of targets. It needs no GPU and no tvmreg.

Run it with a Python that has tilelang, and with nvcc on PATH.
"""

import json
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import tilelang  # noqa: F401
from tilelang.backend.module import _resolve_backend_module
from tilelang.backend.target import determine_target
from tilelang.cuda.backend import tilelang_callback_cuda_compile
from tilelang.rocm.backend import tilelang_callback_hip_compile

GPUS = "gfx906 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1151 gfx1201 gfx1250 gfx1299 gfx11-generic"
SPECS = [
    *({"kind": "hip", "mcpu": gpu} for gpu in GPUS.split()),
    {"kind": "hip", "mcpu": "gfx942", "thread_warp_size": 32},
    {"kind": "hip", "mcpu": "gfx1100", "thread_warp_size": 64},
    {"kind": "hip", "mcpu": "gfx90a", "mattr": ["+sramecc", "-xnack"]},
    {"kind": "hip", "mcpu": "gfx90a", "mattr": ["+wavefrontsize64"]},
    {"kind": "hip", "mcpu": "gfx942", "max_threads_per_block": 1024, "host": {"kind": "c"}},
    {"kind": "hip", "mcpu": "mi300x"},
    {"kind": "hip", "mcpu": "gfx942", "mtriple": "amdgcn-amd-amdhsa"},
    {"kind": "hip", "arch": "gfx942"},
    {"kind": "cuda", "arch": "sm_90a"},
    {"kind": "cuda", "arch": "sm_90", "code": ["sm_90a"]},
    {"kind": "cuda", "arch": "sm_80", "code": ["sm_89", "sm_80", "sm_86"]},
    {"kind": "cuda", "arch": "sm_80", "code": ["sm_90"]},
    {"kind": "cuda", "arch": "sm_100f", "code": ["sm_100a", "sm_103a"]},
    {"kind": "cuda", "arch": "sm_80", "code": []},
    {"kind": "cuda", "arch": "sm_80", "code": ["sm_80", "compute_80"]},
    {"kind": "cuda", "arch": "sm_80", "code": [80]},
    {"kind": "cuda", "arch": "sm_90a", "keys": ["cuda", "gpu", "cutedsl"]},
    {"kind": "cutedsl", "arch": "sm_90a"},
    {"kind": "cutedsl", "arch": "sm_100a", "keys": ["gpu", "cuda"]},
    {"kind": "cutedsl", "arch": "sm_80", "code": ["sm_80", "sm_86"]},
    {"kind": "cutedsl", "arch": "hopper"},
    {"kind": "ascend"},
    {"kind": "ascend", "arch": "dav-3510", "max_vector_bits": 128},
    {"kind": "ascend", "mcpu": "dav-3510", "supports_vector_predicate": False},
    {"kind": "ascend", "launch_grid_only": False, "supports_kernel_status_return": True},
    {"kind": "ascend", "keys": ["pto", "ascend"]},
    {"kind": "ascend", "thread_warp_size": 32},
]


class Called(Exception):
    """Stops tilelang where it would start a compiler."""


def call_of(compiler, callback, target):
    with mock.patch(compiler, side_effect=Called) as fake, suppress(Called):
        callback("", target)
    return fake.call_args


def answer(spec):
    """The target that tilelang compiles for, its backend, and what its compiler is told."""
    try:
        # This only asks whether NVIDIA's package is installed.
        with mock.patch("tilelang.jit.adapter.cutedsl.checks.check_cutedsl_available"):
            target = determine_target(spec, return_object=True)
        backend = _resolve_backend_module(target).name
        found = {"target": json.loads(str(target)), "backend": backend}
        if backend == "cuda":
            compiler = "tilelang.contrib.nvcc.compile_cuda"
            found["nvcc"] = call_of(compiler, tilelang_callback_cuda_compile, target).args[2]
        if backend == "rocm":
            compiler = "tilelang.contrib.hipcc.compile_hip"
            call = call_of(compiler, tilelang_callback_hip_compile, target)
            found["offload_arch"] = call.kwargs["arch"]
    except (AssertionError, ValueError):
        return {"refused": True}
    return found


def nvcc(*arguments, folder=None):
    command = ["nvcc", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def machine_code_by_arch(folder):
    """For each architecture of nvcc's, those whose machine code it makes from that PTX."""
    names = sorted(set(re.findall("'(sm_[0-9]+[af]?)'", nvcc("--help").stdout)))
    Path(folder, "k.cu").write_text("__global__ void k() {}")
    for arch in names:
        virtual = arch.replace("sm_", "compute_")
        nvcc("--ptx", f"-arch={virtual}", "k.cu", folder=folder).check_returncode()
        made = []
        for code in names:
            gencode = f"arch={virtual},code={code}"
            if nvcc("--cubin", "-gencode", gencode, "k.ptx", folder=folder).returncode == 0:
                made.append(code)
        yield {"arch": arch, "code": made}


def write(name, rows):
    lines = [json.dumps(row, sort_keys=True) + "\n" for row in rows]
    Path(__file__).with_name(name).write_text("".join(lines))


if __name__ == "__main__":
    write("tilelang.jsonl", ({"spec": spec, **answer(spec)} for spec in SPECS))
    with tempfile.TemporaryDirectory() as scratch:
        write("nvcc.jsonl", machine_code_by_arch(scratch))
