"""Spellings of one target, in `db` and `diff`."""

import json
from pathlib import Path

import pytest

import tvmreg
from tvmreg.llvm import STOCK, aliases

from databases import record, records, write
from helpers import A100, PI, run, run_json

pytestmark = pytest.mark.usefixtures("folder")

X86 = {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": "haswell"}
HOSTED = {**A100, "host": X86}
ROCM = {"kind": "rocm", "mcpu": "gfx1030"}


def pair(base, key, first, second):
    return pytest.param({**base, key: first}, {**base, key: second}, id=f"{first} {second}")


SAME = [
    pair(X86, "mattr", ["+avx512f", "+sha"], ["+sha", "+avx512f"]),
    pair(X86, "mattr", ["+sha", "-fma"], ["-fma", "+sha", "-fma"]),
    pair(PI, "mattr", ["+dotprod"], ["+dotprod", "+dotprod"]),
    pair({"kind": "llvm"}, "mattr", ["+neon", "+crc"], ["+crc", "+neon"]),
    pytest.param(X86, {**X86, "mattr": [], "libs": [], "cl-opt": []}, id="empty lists"),
    pair(A100, "libs", ["cublas", "cudnn"], ["cudnn", "cublas", "cudnn"]),
    pair(X86, "mtriple", "x86_64-linux-gnu", "x86_64-pc-linux-gnu"),
    pair(X86, "mtriple", "amd64-linux-gnu", "x86_64-unknown-linux-gnu"),
    pair(PI, "mtriple", "aarch64-linux-gnu", "arm64-unknown-linux-gnu"),
    pair(PI, "mtriple", "aarch64-apple-darwin", "arm64-apple-darwin"),
    pair(PI, "mtriple", "armv7l-linux-gnueabihf", "armv7a-unknown-linux-gnueabihf"),
    pair(X86, "mcpu", "skx", "skylake-avx512"),
    pair(PI, "mcpu", "apple-m1", "apple-a14"),
    pair(HOSTED, "host", X86, {**X86, "mcpu": "core-avx2"}),
]
DIFFERENT = [
    pair(X86, "mattr", ["+avx512f", "-avx2"], ["-avx2", "+avx512f"]),
    pair(X86, "mattr", ["+sha", "-sha"], ["-sha", "+sha"]),
    pair({"kind": "llvm"}, "mattr", ["+neon", "-neon"], ["-neon", "+neon"]),
    pair(X86, "mattr", [], ["+sha"]),
    pair(X86, "mtriple", "x86_64-linux-gnu", "x86_64-linux-musl"),
    pair(PI, "mtriple", "aarch64-linux-gnu", "aarch64_be-linux-gnu"),
    pair(PI, "mtriple", "aarch64-linux-android24", "aarch64-linux-android30"),
    pair(PI, "mcpu", "cortex-a76", "cortex-a76ae"),
    pair(PI, "keys", ["arm_cpu", "cpu"], ["cpu", "arm_cpu"]),
    pair(ROCM, "mcpu", "gfx1030", "gfx1031"),
]


def kept_of(slow, fast, wanted):
    """The timings that pruning for one target leaves."""
    given = [record(target=slow, run_secs=[2]), record(target=fast, run_secs=[1])]
    run_json("db", "prune", write(Path("a"), given), "--target", wanted, "--out", "b", "--json")
    return [parts[1] for _, parts in records(Path("b"))]


@pytest.mark.parametrize(("slow", "fast"), SAME)
def test_spellings_of_a_target_are_one_target(slow, fast):
    assert tvmreg.target(slow).fingerprint != tvmreg.target(fast).fingerprint
    assert kept_of(slow, fast, json.dumps(slow)) == [[1]]
    assert len(run_json("db", "show", "a", "--json")["groups"]) == 1
    said = run_json("diff", json.dumps(slow), json.dumps(fast), "--json")
    assert said == {"same": True, "changes": [], "cpu_features": []}


@pytest.mark.parametrize(("slow", "fast"), DIFFERENT)
def test_targets_that_only_look_alike_stay_apart(slow, fast):
    assert kept_of(slow, fast, json.dumps(slow)) == [[2]]
    assert not run_json("diff", json.dumps(slow), json.dumps(fast), "--json")["same"]


def test_a_word_that_llvm_overlooks_makes_another_target():
    triples = ("aarch64-linux-android", "aarch64-unknown-linux-android")
    specs = [f"llvm -mtriple={triple}" for triple in triples]
    assert not run_json("diff", *specs, "--no-checks", "--json")["same"]


@pytest.mark.parametrize("mcpu", ["haswell", "core-avx2"])
def test_the_fingerprint_of_any_spelling_names_the_target(mcpu):
    wanted = tvmreg.target({**X86, "mcpu": mcpu}).fingerprint[:8]
    assert kept_of(X86, {**X86, "mcpu": "core-avx2"}, wanted) == [[1]]


def test_each_alias_has_the_features_that_llvm_gives_its_name():
    for alias, name in aliases.CPUS.items():
        triple = "x86_64-linux-gnu" if name in STOCK.cpus("x86") else "aarch64-linux-gnu"
        first, second = STOCK.cpu(triple, alias), STOCK.cpu(triple, name)
        assert (first.is_known, first.features) == (True, second.features), alias
    for alias, name in aliases.ARCHITECTURES.items():
        first, second = STOCK.cpu(f"{alias}-linux"), STOCK.cpu(f"{name}-linux")
        assert first.architecture[:2] == second.architecture[:2], alias
        assert first.features == second.features, alias


BASE = {"target": X86, "attrs": {}}
CHANGES = {
    "runtime.system-lib": {"runtime": {"system-lib": True}},
    "executor.exec-mode": {"executor": {"exec-mode": "compiled"}},
    "functions.main.global_symbol": {"functions": {"main": {"global_symbol": "run"}}},
    "pass_context.opt_level": {"pass_context": {"opt_level": 1}},
    "link.glibc": {"link": {"glibc": "2.28"}},
    "attrs.my.list": {"attrs": {"my.list": []}},
    "tvm": {"tvm": "0.26"},
}


def changed_paths(first, second):
    Path("tvmreg.json").write_text(json.dumps({"builds": {"a": first, "b": second}}))
    for name, build in (("a", first), ("b", second)):
        Path(f"{name}.json").write_text(json.dumps({"builds": {"only": build}}))
    said = run_json("diff", "-f", "tvmreg.json", "a", "b", "--json")
    assert run_json("diff", "a.json", "b.json", "--json") == said
    assert said["same"] == (not said["changes"])
    return [change["path"] for change in said["changes"]]


@pytest.mark.parametrize("path", CHANGES)
def test_diff_compares_whole_builds(path):
    assert changed_paths(BASE, {**BASE, **CHANGES[path]}) == [path]


def test_diff_gives_each_change_of_a_builds_targets_once():
    assert changed_paths(BASE, {"target": {**X86, "mcpu": "znver3"}}) == ["host.mcpu", "mcpu"]
    first, second = ({"target": [X86, {**A100, "arch": arch}]} for arch in ("sm_80", "sm_86"))
    assert changed_paths(first, second) == ["target[1].arch"]
    assert "target[1].kind" in changed_paths(BASE, first)
    assert changed_paths(BASE, {"target": {**X86, "mcpu": "core-avx2"}}) == []
    result = run("diff", "a.json", "b.json")
    assert result.stdout == "The builds are the same.\n"
    assert "their fingerprints differ" in result.stderr
