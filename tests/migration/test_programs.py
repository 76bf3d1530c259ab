"""Programs print the same before and after migrating, and the new ones run on real TVM."""

import sys
import types

import pytest

import tvmreg

from helpers import migrated, python, succeeded

PROGRAMS = {
    "a default that is searched": """
import tvm
target = "cuda -arch=sm_80"
def is_gpu(target=target):
    return "cuda" in target
print(tvm.target.Target(target).attrs["arch"], is_gpu())
""",
    "a string above the imports": """
TARGET = "llvm -mcpu=skylake"
from typing import TYPE_CHECKING
import tvm
if TYPE_CHECKING:
    from tvm.target import Target
print(tvm.target.Target(TARGET).attrs["mcpu"])
""",
    "a cached function": """
from functools import lru_cache
from tvm.target import Target
@lru_cache(maxsize=None)
def get(target):
    return Target(target)
print(get(target="llvm -mcpu=skylake").attrs["mcpu"])
""",
    "a dict": """
from tvm.target import Target
BOARDS = {"pi": {"target": "llvm -mtriple=aarch64-linux-gnu", "host": "llvm -mcpu=skylake"}}
for name, board in BOARDS.items():
    print(name, Target(**board).attrs["mtriple"], Target(board["host"]).attrs["mcpu"])
""",
    "argparse": """
import argparse, tvm
def main(options):
    print(options.size, tvm.target.Target(options.target).attrs["mcpu"])
parser = argparse.ArgumentParser()
parser.add_argument("--size", default=1)
parser.add_argument("--target", type=str, default="llvm -mcpu=skylake")
known, _ = parser.parse_known_args([])
main(known)
""",
    "values in options": """
from tvm.target import Target
cpu, cores, facts = "skylake", 4, {"sm": 80}
for target in [
    f"llvm -mcpu={cpu} -num-cores={cores} -model=it\\\\'s",
    f"llvm -model=100% " f"-num-cores={cores:d} -mcpu={cpu}",
    "llvm -num-cores=%d -model=100%% -mcpu=%s" % (cores, cpu),
    "llvm -mcpu=%(cpu)s -model={} -num-cores=%(n)d" % {"n": cores, "cpu": cpu},
    "llvm -mcpu={1} -model={{a}} -num-cores={0}".format(cores, cpu),
    "llvm -mcpu=" + cpu + " -model=é -num-cores=" + str(cores),
]:
    print([str(Target(target).attrs[name]) for name in ("mcpu", "num-cores", "model")])
print(Target(f"cuda -arch=sm_{facts['sm']}").attrs["arch"])
print(Target("llvm -target=%s-linux-gnu" % "aarch64").attrs["mtriple"])
""",
    "a device": """
import tvm
target = "cuda -arch=sm_80"
print(tvm.target.Target(target).attrs["arch"], tvm.device(target, 1), tvm.device(str(target)))
""",
    "computed arguments": """
import tvm
from tvm.target import create, mali
def arch_of(number):
    print("asked once")
    return f"sm_{number}"
arch, nothing, model = "sm_80", None, 1080
print(tvm.target.cuda(model, arch=arch).attrs["arch"], mali(model).attrs["model"] + "!")
print(tvm.target.cuda(arch=nothing).kind.name, tvm.target.cuda(arch=arch_of(75)).attrs["arch"])
print(tvm.target.cuda(arch=f"sm_{86}").attrs["arch"], create("llvm -mcpu=skylake").attrs["mcpu"])
""",
}


@pytest.fixture
def old_tvm():
    """A stand-in for a TVM that takes option strings, and has the constructors."""

    def target(target, host=None):
        found = tvmreg.target(target, checks=False).export()
        return types.SimpleNamespace(attrs=found, kind=types.SimpleNamespace(name=found["kind"]))

    def cuda(model="unknown", arch=None):
        return target(f"cuda -model={model}" + (f" -arch={arch}" if arch else ""))

    package = types.ModuleType("tvm")
    package.device = lambda name, index=0: f"{name.split()[0]}:{index}"
    package.target = types.ModuleType("tvm.target")
    vars(package.target).update(Target=target, create=target, cuda=cuda)
    package.target.mali = lambda model: target(f"opencl -device=mali -model={model}")
    return {"tvm": package, "tvm.target": package.target}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_prints_what_it_did(tvm, old_tvm, folder, capsys, monkeypatch, name):
    with monkeypatch.context() as patch:
        for module, stand_in in old_tvm.items():
            patch.setitem(sys.modules, module, stand_in)
        exec(PROGRAMS[name], {})
    before = capsys.readouterr().out
    with pytest.raises((ValueError, ImportError), match=r"no longer supported|cannot import"):
        exec(PROGRAMS[name], {})
    new, left = migrated(folder, PROGRAMS[name])
    exec(new, {})
    assert (capsys.readouterr().out, left) == (before, [])


BUILDS = """
import tvm
from tvm import relax, te, tirx
from tvm.script import relax as R

@R.function
def main(x: R.Tensor((2,), "float32")):
    return R.add(x, x)

a = te.placeholder((2,))
kernel = te.create_prim_func([a, te.compute((2,), lambda i: a[i] + 1)])
target = "llvm -mtriple=aarch64-linux-gnu"
modules = [
    relax.build(tvm.IRModule({"main": main}), target).mod.imports[0],
    tvm.compile(kernel, target=target).mod,
    tirx.build(kernel, target),
    tvm.build(kernel, target),
    tirx.build(kernel, tvm.target.Target("llvm", host=target)),
    tirx.build(kernel, tvm.target.Target("llvm").with_host(target)),
    tirx.build(kernel, tvm.target.Target({"kind": "llvm", "host": target})),
]
print(*("aarch64" in module.inspect_source() for module in modules))
"""


def test_tvms_functions_build_for_the_json_that_they_get(tvm, folder):
    assert migrated(folder, BUILDS)[1] == []
    assert succeeded(python("a.py")).split() == ["True"] * 7
