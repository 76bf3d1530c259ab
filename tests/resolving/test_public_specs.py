import json

import pytest

import tvmreg
from tvmreg.bridge.reflection.forked import ask_each

from helpers import ROOT, errors

SPECS = ROOT.parent / "shared/public/specs.jsonl"
pytestmark = pytest.mark.skipif(not SPECS.exists(), reason="needs the corpus of published specs")


def published():
    return [json.loads(line) for line in SPECS.read_text().splitlines()]


def test_each_gives_a_config_that_tvm_takes_or_advice(tvm):
    specs = [row["spec"] for row in published()]
    good = [spec for spec in specs if not errors(tvmreg.check(spec))]
    assert all(error.hint for spec in specs for error in errors(tvmreg.check(spec)))

    def taken(given):
        return sum(not a.error for a in ask_each(lambda spec: str(tvm.target.Target(spec)), given))

    assert taken([tvmreg.target(spec).export() for spec in good]) == len(good)
    manual = " ".join((ROOT / "docs/migrating.md").read_text().split())
    counts = f"Of {len(specs)} specs that people have published, TVM 0.27 takes {taken(specs)}."
    assert f"{counts} tvmreg turns {len(good)} into" in manual
    assert f"refuses {len(specs) - len(good)} with advice" in manual


def test_those_that_load_warn_only_of_what_they_leave_unset():
    findings = [tvmreg.check(row["spec"]) for row in published()]
    warned = {
        (f.code, f.path)
        for found in findings
        if not errors(found)
        for f in found
        if f.severity == "warning"
    }
    assert warned <= {
        ("unset-cuda-arch", "arch"),
        ("unset-rocm-arch", "mcpu"),
        ("board-without-host", "host"),
        ("thread-limits", "max_num_threads"),
    }


def test_they_give_0_19s_config():
    for row in (row for row in published() if "config_0_19" in row):
        assert tvmreg.target(row["spec"], tvm="0.19", checks=False).export() == row["config_0_19"]
