"""`db check` and `db show`."""

import base64
import json
import os
import pty
import subprocess
import sys

import pytest

from tvmreg.bridge.workloads import load_intrinsics
from tvmreg.tuning import Trace

from databases import RECORDED, RECORDS, WORKLOADS, lines, record, records, write
from helpers import DATA, ROOT, run, run_json

GOOD = json.dumps(record())
INSTRUCTIONS, DECISIONS = record()[1][0]
LLVM = {"kind": "llvm", "mtriple": "aarch64-linux-gnu"}
PUBLIC = sorted((ROOT.parent / "shared/public/tuning").glob("*/"))


def checked(folder, *options):
    result = run("db", "check", folder, "--json", *options)
    found = json.loads(result.stdout)["findings"]
    assert result.exit_code == any(finding["severity"] == "error" for finding in found)
    return [(os.path.basename(f["file"]), f["line"], f["severity"], f["code"]) for f in found]


# TVM dies on each of these lines, raises, or loses a record.
DAMAGED = {
    "blank": ("", "blank-line"),
    "cut off": (GOOD[:500], "bad-syntax"),
    "two on a line": (GOOD + GOOD, "bad-line"),
    "two with a return": (f"{GOOD}\r{GOOD}", "bad-line"),
    "byte order mark": ("\ufeff" + GOOD, "bad-line"),
    "unicode escape": (json.dumps(record(target={**LLVM, "model": "é"})), "bad-line"),
    "tvm's own escape": (
        json.dumps(record(target={**LLVM, "model": "é"})).replace("u00e9", "xC3\\xA9"),
        "bad-line",
    ),
    "infinity": (json.dumps(record(run_secs=[float("inf")])), "bad-syntax"),
    "comment": ("// a note", "bad-syntax"),
    "null": ("null", "bad-record"),
    "three parts": ([0, record()[1][:3]], "bad-record"),
    "workload past the end": (record(workload=6), "bad-record"),
    "negative workload": (record(workload=-1), "bad-record"),
    "null trace": (record(trace=None), "bad-trace"),
    "decision past the end": (
        record(trace=[INSTRUCTIONS, [*DECISIONS, [10**8, 0]]]),
        "bad-decision",
    ),
    "zero factor": (
        record(trace=[INSTRUCTIONS, [[4, [1, 1, 0, 16]], *DECISIONS[1:]]]),
        "bad-decision",
    ),
    "unknown instruction": (
        record(trace=[[*INSTRUCTIONS, ["Foo", [], [], []]], DECISIONS]),
        "unknown-instruction",
    ),
    "old instruction": (GOOD.replace("GetSBlock", "GetBlock"), "old-form"),
    "old flag": (record(target={**LLVM, "link-params": 0}), "old-form"),
    "timings as text": (record(run_secs=["0.1"]), "bad-record"),
    "one timing": (record(run_secs=0.1), "bad-record"),
    "target as text": (record(target="llvm"), "bad-record"),
    "unknown option": (record(target={**LLVM, "mcup": "a"}), "unknown-option"),
    "misspelt option": (record(target={**LLVM, "num_cores": 2}), "repaired-name"),
    "deadly triple": (record(target={**LLVM, "mtriple": "armeabi-v7a"}), "unknown-architecture"),
    "null decision": (record(trace=[INSTRUCTIONS, [*DECISIONS, [0, None]]]), "bad-decision"),
    "tiny timing": (record(run_secs=[1e-320]), "bad-record"),
    "bare architecture": (record(target={"kind": "cuda", "arch": "80"}), "bad-value"),
    "host as a string": (record(target={**LLVM, "host": "llvm -mcpu=skylake"}), "old-form"),
    "bad data type": (record(args=[["TENSOR", "flot32", [1]]]), "bad-record"),
    "bad argument": (record(args=[["SCALAR", "int32", []]]), "bad-record"),
}
# TVM loads these.
SOUND = {
    "spaces and CRLF": f"  {json.dumps(record(), indent=1).replace(chr(10), ' ')} \r",
    "nulls": record(run_secs=None, target=None, args=None),
    "failed run": record(run_secs=[1e10]),
    "whole seconds": record(run_secs=[1, 2]),
    "plain unicode": record(target={**LLVM, "model": "é\\u"}),
    "a tag": record(target={"tag": "nvidia/nvidia-a100"}),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_line_is_named(name, tmp_path):
    line, code = DAMAGED[name]
    assert checked(write(tmp_path / "db", [GOOD, line, GOOD])) == [(RECORDS, 2, "error", code)]


def test_what_tvm_loads_draws_nothing(tmp_path):
    assert checked(write(tmp_path / "db", SOUND.values())) == checked(RECORDED) == []


@pytest.mark.usefixtures("tvm")
def test_tvm_agrees_on_what_is_damaged(tmp_path):
    script = """
import sys
from tvmreg.bridge.workloads import load_intrinsics
from tvmreg.bridge.reflection.forked import ask_each
import databases, tvm.s_tir.meta_schedule
print([answer.value for answer in ask_each(lambda f: len(databases.load_in_tvm(f)), sys.argv[1:])])
"""
    first = lines(WORKLOADS)[:1]
    folders = [
        write(tmp_path / str(n), [line], first) for n, (line, _) in enumerate(DAMAGED.values())
    ]
    folders.append(write(tmp_path / "sound", SOUND.values(), first))
    path = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "scripts")])
    printed = subprocess.check_output(
        [sys.executable, "-c", script, *folders], env={**os.environ, "PYTHONPATH": path}, text=True
    )
    loaded = dict(zip([*DAMAGED, "sound"], eval(printed), strict=True))
    survivors = {"two on a line": 1, "two with a return": 1, "sound": len(SOUND)}
    assert {name: count for name, count in loaded.items() if count is not None} == survivors


def test_every_damaged_line_is_reported_in_one_run(tmp_path):
    given = [line for name, (line, _) in DAMAGED.items() if "return" not in name] * 2
    found = checked(write(tmp_path / "db", given))
    assert [number for _, number, _, _ in found] == list(range(1, len(given) + 1))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (record(trace=[INSTRUCTIONS, DECISIONS[1:]]), "bad-decision"),
        (record(trace=[[], []]), "bad-trace"),
        (record(target={"kind": "vendor_npu"}), "unknown-kind"),
        (record(target={"kind": "cuda", "arch": "sm_999"}), "unknown-cuda-arch"),
        (record(target={**LLVM, "opt-level": 9}), "out-of-range"),
    ],
)
def test_a_doubtful_line_draws_a_warning(line, code, tmp_path):
    folder = write(tmp_path / "db", [GOOD, line])
    assert checked(folder) == [(RECORDS, 2, "warning", code)]
    assert run("db", "check", folder, "--strict").exit_code == 1


def test_a_last_line_without_its_end_draws_a_warning(tmp_path):
    assert checked(write(tmp_path / "db", GOOD.encode())) == [(RECORDS, 1, "warning", "bad-line")]


def test_a_fault_is_told_on_each_line_and_a_remark_only_on_the_first(tmp_path):
    line = record(trace=[[], []], run_secs=[0.5], target={"kind": "of-a-fork"})
    found = checked(write(tmp_path / "db", [line, line]))
    told = [(number, code) for _, number, _, code in found]
    assert told == [(1, "bad-trace"), (1, "unknown-kind"), (2, "bad-trace")]


def module(text):
    return ["1", base64.b64encode(len(text).to_bytes(8, "little") + text).decode()]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (lines(WORKLOADS)[0], "repeated-workload"),
        (["7", json.loads(lines(WORKLOADS)[0])[1]], "repeated-workload"),
        (lines(WORKLOADS, DATA / "tuning/db-0.26")[0], "other-release"),
        (["1", json.loads(lines(WORKLOADS)[1])[1][:4000]], "bad-workload"),
        (["1", "not base64!"], "bad-workload"),
        ([1, "AAAA"], "bad-workload"),
        (module(b"{"), "bad-workload"),
        (module(b'{"root_index": 0, "nodes": [{"type": "None"}]}'), "bad-workload"),
        ("", "blank-line"),
    ],
    ids=range(9),
)
def test_a_damaged_workload_is_named(line, code, tmp_path):
    folder = write(tmp_path / "db", [GOOD], [lines(WORKLOADS)[0], line, lines(WORKLOADS)[2]])
    assert checked(folder) == [(WORKLOADS, 2, "error", code)]


def test_the_release_that_wrote_it_is_named():
    folder = DATA / "tuning/db-0.26"
    assert (
        "TVM 0.26.0 wrote these workloads, and TVM 0.27 cannot" in run("db", "check", folder).stdout
    )
    assert checked(folder) == [(WORKLOADS, 1, "warning", "other-release")]
    assert checked(folder, "--tvm", "0.27") == [(WORKLOADS, 1, "error", "other-release")]
    assert checked(folder, "--tvm", "0.26") == []


def test_an_index_map_of_another_release_is_damage(tmp_path):
    line = lines(RECORDS)[59].replace("0.27.0.post1", "0.26.0", 1)
    assert checked(write(tmp_path / "db", [line])) == [(RECORDS, 1, "error", "other-release")]


def test_a_missing_folder_or_file_is_named(tmp_path):
    folder = write(tmp_path / "db", [GOOD])
    assert checked(folder / RECORDS) == [(RECORDS, None, "error", "unreadable-file")]
    (folder / RECORDS).unlink()
    assert checked(folder) == [(RECORDS, 1, "error", "unreadable-file")]


def test_show_has_each_groups_count_and_best():
    groups = run_json("db", "show", RECORDED, "--json")["groups"]
    assert (len(groups), sum(g["records"] for g in groups), sum(g["timed"] for g in groups)) == (
        13,
        60,
        40,
    )
    for group in groups:
        workload, (_, timings, target, _) = records()[group["line"] - 1]
        own = [parts[1] for w, parts in records() if (w, parts[2]) == (workload, target)]
        means = [sum(secs) / len(secs) for secs in own if secs]
        assert (group["records"], group["workload"]) == (len(own), workload)
        assert group["best_seconds"] == (pytest.approx(min(means)) if timings else None)
    assert "106.5 us" in run("db", "show", RECORDED).stdout


def test_show_prints_one_record_whatever_ails_the_others(tmp_path):
    folder = write(tmp_path / "db", ["{", GOOD.replace("GetSBlock", "GetBlock")])
    printed = run("db", "show", folder, "--record", 2).stdout
    assert printed.splitlines() == Trace.from_json(record()[1][0]).as_python()
    for line, words in ((1, "json:1:2: error[bad-syntax]"), (3, "no record on line 3")):
        result = run("db", "show", folder, "--record", line)
        assert (result.exit_code, result.stdout, words in result.stderr) == (1, "", True)


def test_a_terminal_shows_progress_and_a_pipe_does_not():
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "tvmreg", "db", "check", RECORDED]
    with subprocess.Popen(command, stderr=terminal):
        os.close(terminal)
        seen = b""
        while b"60 sound records" not in seen:
            seen += os.read(reader, 65536)
    os.close(reader)
    assert b"%" in seen
    assert b"%" not in subprocess.run(command, capture_output=True).stderr


def test_tvms_replay_of_the_recorded_database_is_ours(tvm):
    from tvm.s_tir.meta_schedule.database import Workload

    load_intrinsics()
    modules = [Workload.from_json(json.loads(line)).mod for line in lines(WORKLOADS)]
    for workload, (trace, *_) in records():
        ours, theirs = tvm.s_tir.Schedule(modules[workload]), tvm.s_tir.Schedule(modules[workload])
        Trace.from_json(trace).apply_to_schedule(ours)
        tvm.s_tir.Trace.apply_json_to_schedule(trace, theirs)
        tvm.ir.assert_structural_equal(ours.mod, theirs.mod)


def test_an_old_trace_replays_on_the_newest_release(tvm):
    from tvm.s_tir.meta_schedule.database import Workload

    mod = Workload.from_json(json.loads(lines(WORKLOADS)[0])).mod
    old = [
        [
            kind.replace("GetSBlock", "GetBlock"),
            inputs,
            [] if kind in ("Split", "Fuse") else attrs,
            out,
        ]
        for kind, inputs, attrs, out in INSTRUCTIONS
    ]
    ours, theirs = tvm.s_tir.Schedule(mod), tvm.s_tir.Schedule(mod)
    Trace.from_json([old, DECISIONS]).apply_to_schedule(ours)
    tvm.s_tir.Trace.apply_json_to_schedule([INSTRUCTIONS, DECISIONS], theirs)
    tvm.ir.assert_structural_equal(ours.mod, theirs.mod)


@pytest.mark.skipif(not PUBLIC, reason="needs the published tuning databases")
def test_published_databases_are_read_and_printed(tmp_path):
    for folder in PUBLIC:
        assert checked(folder) == [(WORKLOADS, 1, "warning", "other-release")]
        for line in range(1, len(records(folder)) + 1):
            printed = run("db", "show", folder, "--record", line).stdout
            assert "sch.get_sblock(" in printed
            compile(printed, "trace", "exec")
        run_json("db", "prune", folder, "--out", tmp_path / folder.name, "--top", 99, "--json")
        assert lines(RECORDS, tmp_path / folder.name) == lines(RECORDS, folder)


def test_show_names_the_workloads_without_records(folder):
    db = write(folder / "db", [record(1), record(17)], [*lines(WORKLOADS)[:4], lines(WORKLOADS)[0]])
    assert run_json("db", "show", db, "--json")["workloads_without_records"] == [2, 3]
    assert run("db", "show", db).stdout.endswith("Workloads without records: 2 and 3.\n")
    assert "without" not in run("db", "show", RECORDED).stdout


@pytest.mark.parametrize("workloads", [None, "", "[]\n"], ids=["missing", "empty", "damaged"])
def test_one_record_is_shown_without_its_workload(folder, workloads):
    db = write(folder / "db", [GOOD.replace("GetSBlock", "GetBlock")])
    (db / WORKLOADS).unlink()
    if workloads is not None:
        (db / WORKLOADS).write_text(workloads)
    result = run("db", "show", db, "--record", 1)
    assert result.stdout == run("db", "show", RECORDED, "--record", 1).stdout != ""
    assert (result.exit_code, bool(result.stderr)) == (0, bool(workloads))


@pytest.mark.parametrize(
    ("version", "padding", "warns"),
    [
        ("0.13.dev0", [1, 64, 64], False),
        ("0.12.dev0", [16, 16, 16], False),
        ("0.13.dev0", [0, 2, 2], True),
        ("0.13.dev0", [1, 1, 1], True),
        ("0.13.dev0", [1, 3, 8], True),
        ("0.12.0", [1, 64, 64], True),
        ("0.13.0", [1, 1, 1], False),
    ],
)
def test_padding_is_warned_of_only_if_it_may_have_its_old_meaning(folder, version, padding, warns):
    stated_hash, encoded = json.loads(lines(WORKLOADS)[0])
    body = base64.b64decode(encoded)[8:].replace(b"0.27.0.post1", version.encode())
    workload = [stated_hash, base64.b64encode(len(body).to_bytes(8, "little") + body).decode()]
    trace = [[["GetBlock", [], ["C", "main"], ["b0"]], ["PadEinsum", ["b0"], [padding], []]], []]
    found = checked(write(folder / "db", [record(trace=trace)], [workload]))
    assert [code for *_, code in found][1:] == (["changed-meaning"] if warns else [])


@pytest.mark.parametrize("name", [RECORDS, WORKLOADS])
@pytest.mark.parametrize("as_one_list", [True, False])
def test_a_file_that_was_pretty_printed_is_one_error(folder, name, as_one_list):
    values = [json.loads(line) for line in lines(name)]
    texts = (json.dumps(value, indent=2) for value in ([values] if as_one_list else values))
    db = write(folder / "db", [GOOD])
    (db / name).write_text("\n".join(texts))
    assert checked(db) == [(name, 1, "error", "bad-syntax")]
    assert "runs over several lines" in run("db", "check", db).stdout
