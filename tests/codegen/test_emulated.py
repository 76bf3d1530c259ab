"""Seeded layers give onnxruntime's numbers on other CPUs, and `verify` says that they are right."""

import pytest

import tvmreg

import models
import rules

ARM64, RISCV = "llvm -mtriple=aarch64-linux-gnu", "llvm -mtriple=riscv64-linux-gnu -mabi=lp64d"
SVE = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": "a64fx"}
TARGETS = {
    "neon": f"{ARM64} -mcpu=cortex-a72",
    "sve": {**SVE, "cl-opt": ["-aarch64-sve-vector-bits-min:uint=512"]},
    "neon32": "arm/rasp4b",
    "vfp": "llvm -mtriple=armv6-unknown-linux-gnueabihf -mcpu=arm1176jzf-s",
    "rvv": f"{RISCV} -mattr=+m,+a,+d,+c,+v,+zvl256b",
    "sse32": "llvm -mtriple=i686-unknown-linux-gnu -mcpu=pentium4",
}


@pytest.mark.parametrize("name", TARGETS)
def test_each_sort_of_layer_is_right_under_qemu(networks, np, tool, folder, monkeypatch, name):
    from tvmreg.verifying.trial import Trial

    def keeping(trial, case, got, by_kernels):
        np.savez("emulated.npz", *got.values())
        judge(trial, case, got, by_kernels)

    for architecture in ("aarch64", "arm", "riscv64", "i386"):
        tool(f"qemu-{architecture}")
    judge = Trial._judge_result
    monkeypatch.setattr(Trial, "_judge_result", keeping)
    graph = networks.generated(networks.LAYERS, 100 + list(TARGETS).index(name))
    build, mod = tvmreg.build_config({"target": TARGETS[name]}), rules.imported(graph)
    assert models.loud(build.verify(mod, build.compile(mod, "a.so"), inputs=graph.feed)) == []
    graph.assert_gives(np.load("emulated.npz").values())
