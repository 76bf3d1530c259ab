import random

import pytest

from tvmreg.bridge.reflection.forked import ask_each
from tvmreg.llvm import STOCK

from helpers import ROOT


@pytest.fixture(scope="module")
def generator(tvm):
    import generate_llvm_tables

    return generate_llvm_tables


@pytest.mark.parametrize("name", ["index", *STOCK.families()])
def test_the_tables_are_fresh(generator, name):
    table = generator.index() if name == "index" else generator.family(name)
    assert generator.render(table) == (ROOT / f"tvmreg/llvm/data/{name}.json").read_text()


def test_every_backend_is_covered(tvm):
    assert all(STOCK.triple(word).architecture for word in tvm.target.codegen.llvm_get_targets())
    assert STOCK.version.startswith(f"{tvm.target.codegen.llvm_version_major()}.")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("aarch64", "aarch64 arm64 arm64_32"),
        ("arm", "arm armv5te armv6m armv7l armv8.2a thumbv7em armebv7r"),
        ("x86", "x86_64 i686"),
        ("riscv", "riscv64"),
    ],
)
def test_whole_feature_sets_are_llvms(generator, name, words):
    rng = random.Random(name)
    features = [f for f in STOCK.features(name) if f not in ("32bit", "64bit")]
    queries = [
        (
            rng.choice(words.split()),
            rng.choice([*STOCK.cpus(name), *["generic"] * 20]),
            [rng.choice("++-") + rng.choice(features) for _ in range(rng.randrange(5))],
        )
        for _ in range(400)
    ]
    compared = 0
    for (word, cpu, mattr), answer in zip(queries, generator.ask(queries), strict=True):
        if not answer.error:
            compared += 1
            ours = STOCK.cpu(word, cpu, mattr).features
            assert ours == answer.value, (word, cpu, mattr)
    assert compared > 350


def test_architectures_are_read_as_llvm_reads_them(tvm):
    heads = ["arm", "armeb", "thumb", "thumbeb", "riscv", "x86"]
    heads += ["arm64", "aarch64", "aarch64_be", "arm64_32"]
    tails = ["", "v7", "v7eb", "v3", "v8.2a", "a", "eb", "hf", "v", "vx", "64", "_64", "v7ebx"]
    words = [head + tail for head in heads for tail in tails]
    is_cpu = tvm.get_global_func("target.llvm_is_valid_cpu")
    answers = ask_each(lambda word: bool(is_cpu("generic", f"{word}--")), words)
    assert {w for w in words if STOCK.triple(w).architecture} == {
        word for word, answer in zip(words, answers, strict=True) if answer.value
    }
