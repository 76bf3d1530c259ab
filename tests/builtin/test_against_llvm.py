"""tvmreg refuses exactly the targets that real TVM fails on, or has a name that LLVM lacks."""

import random
import re

import tvmreg
from tvmreg.bridge.reflection.forked import ask_each
from tvmreg.llvm import STOCK

from helpers import errors

TRIPLES = [
    "x86_64-linux-gnu",
    "i686-linux-gnu",
    "aarch64-linux-gnu",
    "arm64-apple-macos",
    "armv7a-linux-gnueabihf",
    "thumbv7em-none-eabi",
    "riscv64-linux-gnu",
    "riscv32-unknown-elf",
    "wasm32-unknown-unknown-wasm",
]


def combination(rng):
    def family():
        own = rng.random() < 0.92
        return STOCK.triple(triple if own else rng.choice(TRIPLES)).architecture.family

    triple = rng.choice(TRIPLES)
    mattr = [
        rng.choice("++-") + rng.choice(list(STOCK.features(family())))
        for _ in range(rng.randrange(4))
    ]
    return {
        "kind": "llvm",
        "mtriple": triple,
        "mcpu": rng.choice(list(STOCK.cpus(family()))),
        "mattr": mattr,
    }


def disagreements(tvm, specs):
    a = tvm.te.placeholder((16,), name="a")
    kernel = tvm.te.create_prim_func([a, tvm.te.compute((16,), lambda i: tvm.te.exp(a[i]) + a[i])])

    def compile_for(spec):
        return len(tvm.tirx.build(kernel, target=tvm.target.Target(spec)).inspect_source("asm"))

    findings = [errors(tvmreg.check(spec)) for spec in specs]
    # TVM gets what tvmreg would give it, with the repairs.
    given = [s if f else tvmreg.target(s).export() for s, f in zip(specs, findings, strict=True)]
    for spec, found, answer in zip(specs, findings, ask_each(compile_for, given), strict=True):
        fails = answer.error or re.search("not a recognized|is not valid in", answer.log)
        if bool(fails) != bool(found):
            yield spec, list(map(str, found)), answer.log[-200:]


def test_random_triples_cpus_and_features(tvm):
    rng = random.Random(5)
    specs = [combination(rng) for _ in range(500)]
    assert 100 < sum(bool(errors(tvmreg.check(spec))) for spec in specs) < 400
    assert list(disagreements(tvm, specs)) == []


def test_cl_opt_is_read_as_tvm_reads_it(tvm):
    options = "-x --x ---x x - -x=1 -x=2 -x=True -x= -x:int=-1 -x:uint=1 -x:int=0x1 -x:int -x:bool"
    options += " -x:bool=false -x:string= -x:string=a=b -x:=1 -x:float=1 -:int=1"
    specs = [{"kind": "llvm", "cl-opt": [option]} for option in options.split()]
    assert list(disagreements(tvm, specs)) == []


def test_hardened_long_calls_need_armv5(tvm):
    base = {"kind": "llvm", "mtriple": "arm-none-eabi", "mattr": ["+harden-sls-blr", "+long-calls"]}
    specs = [{**base, "mcpu": cpu} for cpu in ("arm7tdmi-s", "arm926ej-s")]
    assert list(disagreements(tvm, specs)) == []
