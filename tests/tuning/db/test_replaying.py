"""`db check --replay`."""

import base64
import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

import tvmreg
from tvmreg.cli import commands

from databases import RECORDS, WORKLOADS, lines, record, write
from helpers import DATA, plugin, run

pytestmark = pytest.mark.usefixtures("folder")

ROWS, DECISIONS = record()[1][0]


def replayed(db):
    result = run("db", "check", db, "--replay", "--json")
    found = [f for f in json.loads(result.stdout)["findings"] if f["severity"] == "error"]
    assert result.exit_code == bool(found)
    return found


def places(found):
    return [(finding["line"], finding["code"], finding["path"]) for finding in found]


@pytest.mark.usefixtures("tvm")
def test_the_records_that_tvm_wrote_fit():
    # Importing TVM's intrinsics would take half a minute.
    plain = [line for line in lines(RECORDS) if "Tensorize" not in line]
    result = run("db", "check", write(Path("db"), plain), "--replay", "--strict")
    assert (result.exit_code, result.stdout) == (0, "")
    assert f"TVM replayed {len(plain)} of them." in result.stderr


@pytest.mark.usefixtures("tvm")
def test_a_trace_of_another_workload_or_shape_is_named():
    (position, factors), *others = DECISIONS
    longer = record(trace=[ROWS, [[position, [2 * factors[0], *factors[1:]]], *others]])
    renamed = json.dumps(record()).replace(f'"{ROWS[0][2][0]}"', '"absent"')
    db = write(Path("db"), [record(), renamed, record(), longer])
    assert run("db", "check", db, "--strict").exit_code == 0
    assert places(replayed(db)) == [
        (2, "replay-failed", "instructions[0]"),
        (4, "bad-decision", f"instructions[{position}]"),
    ]


@pytest.mark.usefixtures("tvm")
def test_a_workload_that_tvm_cannot_load_is_named():
    stated_hash, encoded = json.loads(lines(WORKLOADS)[0])
    damaged = base64.b64encode(base64.b64decode(encoded).replace(b'.For"', b'.Fur"')).decode()
    (finding,) = replayed(write(Path("db"), [record()], [[stated_hash, damaged]]))
    assert "TVM cannot load its workload, line 1" in finding["message"]


@pytest.mark.usefixtures("tvm")
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda *_: os.kill(os.getpid(), signal.SIGKILL), "was killed"),
        (lambda *_: time.sleep(600), "did not end within"),
    ],
)
def test_a_trace_that_ends_or_hangs_tvm_costs_only_its_own_record(fault, said, monkeypatch):
    kind = tvmreg.InstructionKindDef("Fault").set_apply_to_schedule(fault)
    registry = tvmreg.Registry(plugins=[plugin(instruction_kinds=[kind])])
    monkeypatch.setattr(commands, "Registry", lambda: registry)
    monkeypatch.setenv("TVMREG_TIME_LIMIT", "5")
    faulty = record(trace=[[["Fault", [], [], []]], []])
    found = replayed(write(Path("db"), [record(), faulty, record(), record(workload=2)]))
    assert [finding["line"] for finding in found] == [2, 4]
    assert said in found[0]["message"]


@pytest.mark.usefixtures("tvm")
def test_another_releases_records_are_not_called_replayed():
    (finding,) = replayed(DATA / "tuning/db-0.26")
    assert (finding["code"], "not replayed" in finding["message"]) == ("other-release", True)


def test_without_tvm_nothing_is_called_replayed(monkeypatch):
    monkeypatch.setitem(sys.modules, "tvm", None)
    (finding,) = replayed(write(Path("db"), [record()]))
    assert (finding["code"], "pip install" in finding["message"]) == ("missing-tool", True)
