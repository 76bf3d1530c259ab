"""`db merge` and `db prune`."""

import base64
import json
from pathlib import Path

import pytest

from tvmreg.bridge.workloads import load_intrinsics

from databases import RECORDED, RECORDS, WORKLOADS, lines, load_in_tvm, record, records, write
from helpers import DATA, run, run_json

OUT = Path("out")
PI = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": "cortex-a72"}
pytestmark = pytest.mark.usefixtures("folder")


def rewritten(*arguments):
    """What was dropped, by the reason."""
    dropped = run_json("db", *arguments, "--out", OUT, "--json")["dropped"]
    return {reason: count for reason, count in dropped.items() if count}


def timings():
    return [parts[1] for _, parts in records(OUT)]


def by_workload(folder):
    """Each record's text after its number, with its workload's."""
    modules = lines(WORKLOADS, folder)
    return {(modules[json.loads(x)[0]], x.partition(",")[2]) for x in lines(RECORDS, folder)}


def halves():
    """Two overlapping databases, the second with its workloads the other way round."""
    turned = [f"[{5 - int(line[1])}{line[2:]}" for line in lines(RECORDS)[20:]]
    first = write(Path("a"), lines(RECORDS)[:30], lines(WORKLOADS)[:2])
    return first, write(Path("b"), turned, lines(WORKLOADS)[::-1])


def test_merge_keeps_each_record_once_with_its_own_workload():
    a, b = halves()
    before = [lines(name, folder) for folder in (a, b) for name in (RECORDS, WORKLOADS)]
    assert rewritten("merge", a, b) == {"repeated_records": 10, "repeated_workloads": 2}
    assert by_workload(OUT) == by_workload(RECORDED)
    assert (len(records(OUT)), len(lines(WORKLOADS, OUT))) == (60, 6)
    assert before == [lines(name, folder) for folder in (a, b) for name in (RECORDS, WORKLOADS)]
    assert run_json("db", "check", OUT, "--json") == {"findings": []}


def test_a_second_timing_of_one_trace_is_no_repeat():
    given = [record(run_secs=[1]), record(run_secs=[1.0]), record(run_secs=[2])]
    assert rewritten("merge", write(Path("a"), given)) == {"repeated_records": 1}


def test_a_forged_hash_does_not_join_two_workloads():
    same_hash = [["1", json.loads(line)[1]] for line in lines(WORKLOADS)]
    assert rewritten("merge", write(Path("a"), lines(RECORDS), same_hash)) == {}


def test_workloads_that_tvm_holds_equal_are_joined(tvm):
    from tvm.s_tir.meta_schedule.database import Workload

    import schedules

    modules = [schedules.chain(name="A"), schedules.chain(name="Other"), schedules.chain(32)]
    saved = [list(map(str, Workload(mod).as_json())) for mod in modules]
    assert saved[0][1] != saved[1][1]
    # Under another equality of TVM's these share a hash, but a trace fits only its own.
    for old, new in (("T.float32(2.0)", "T.float32(3.0)"), ('sblock("B")', 'sblock("Z")')):
        other = tvm.script.from_source(modules[0].script().replace(old, new))
        saved.append([saved[0][0], str(Workload(other).as_json()[1])])
    assert rewritten("merge", write(Path("a"), [], saved)) == {"repeated_workloads": 1}


def test_merge_refuses_to_mix_releases():
    result = run("db", "merge", RECORDED, DATA / "tuning/db-0.26", "--out", OUT, "--skip-damaged")
    assert (result.exit_code, list(Path().iterdir())) == (1, [])
    assert "0.26.0 wrote it, but TVM 0.27.0.post1 wrote" in result.stderr


def test_prune_keeps_the_best_of_each_target_and_all_that_have_no_timings():
    assert rewritten("prune", RECORDED) == {"slower_records": 32}
    best = [g["line"] for g in run_json("db", "show", RECORDED, "--json")["groups"] if g["timed"]]
    kept = [n for n, (_, parts) in enumerate(records(), 1) if n in best or not parts[1]]
    assert lines(RECORDS, OUT) == [lines(RECORDS)[n - 1] for n in kept]


@pytest.mark.parametrize(
    ("given", "top", "kept"),
    [
        ([[3], [1, 9], [4]], 1, [[3]]),
        ([[3], [1, 9], [4]], 2, [[3], [4]]),
        ([None, [], [1e10], [5e10], [1, 1e10]], 1, [[1, 1e10]]),
        ([[1e10], None, [2]], 2, [None, [2]]),
        ([None, [1e10], []], 1, [None, [1e10], []]),
        ([[1], [1], [2]], 2, [[1], [2]]),
    ],
)
def test_records_rank_by_their_mean(given, top, kept):
    rewritten("prune", write(Path("a"), [record(run_secs=secs) for secs in given]), "--top", top)
    assert timings() == kept


def test_targets_compare_by_fingerprint_and_unknown_ones_are_kept():
    spellings = [PI, {**PI, "keys": ["arm_cpu", "cpu"], "tag": "mine"}, {**PI, "link-params": 0}]
    others = [
        {**PI, "mcpu": "cortex-a76"},
        {"kind": "npu"},
        {"kind": "npu", "n": 1},
        {**PI, "x": 1},
        None,
    ]
    given = [record(target=t, run_secs=[9 - n]) for n, t in enumerate([*spellings, *others])]
    assert rewritten("prune", write(Path("a"), given))["slower_records"] == 2
    assert [parts[2] for _, parts in records(OUT)] == [PI, *others]


def test_a_native_cpu_is_not_this_machines():
    native = {"kind": "llvm", "mcpu": "native"}
    (group,) = run_json("db", "show", write(Path("a"), [record(target=native)]), "--json")["groups"]
    assert group["target"]["mcpu"] == "native"


@pytest.mark.parametrize("wanted", ["llvm -mcpu=haswell -num-cores=2", "2103575e"])
def test_prune_can_keep_one_target(wanted):
    dropped = rewritten("prune", RECORDED, "--target", wanted)
    assert dropped == {
        "slower_records": 12,
        "records_of_other_targets": 45,
        "workloads_without_records": 3,
    }
    assert [(w, parts[2]["mcpu"]) for w, parts in records(OUT)] == [
        (n, "haswell") for n in range(3)
    ]
    assert by_workload(OUT) < by_workload(RECORDED)


def test_a_target_without_records_is_refused_with_those_that_there_are():
    result = run("db", "prune", RECORDED, "--out", OUT, "--target", "llvm -mcpu=skylake")
    assert (result.exit_code, OUT.exists()) == (1, False)
    assert "2103575e is llvm -mcpu=haswell -num-cores=2" in result.stderr


@pytest.mark.parametrize("command", ["merge", "prune"])
def test_damaged_lines_are_left_out_only_on_request(command):
    workloads = ["[]", *lines(WORKLOADS)[1:]]
    folder = write(Path("a"), [record(1), "[0, [", record(17)], workloads)
    result = run("db", command, folder, "--out", OUT)
    assert (result.exit_code, list(Path().iterdir())) == (1, [folder])
    assert "--skip-damaged" in result.stderr
    result = run("db", command, folder, "--out", OUT, "--skip-damaged")
    assert f"{RECORDS}:2:" in result.stderr
    assert "2 damaged lines and 1 record of damaged workloads" in result.stdout
    assert records(OUT) == [record(17, workload=0)]
    assert lines(WORKLOADS, OUT)[0] == lines(WORKLOADS)[1]


FIRST, SECOND, *OTHERS = lines(WORKLOADS)


@pytest.mark.parametrize(
    "start",
    [["", FIRST], ["<<<<<<< HEAD", FIRST], [FIRST[:500], FIRST[500:]]],
    ids=["blank", "stray", "broken in two"],
)
def test_a_line_that_may_have_been_added_among_workloads_is_never_guessed_at(start):
    folder = write(Path("a"), lines(RECORDS), [*start, SECOND, *OTHERS])
    result = run("db", "prune", folder, "--out", OUT, "--skip-damaged")
    assert (result.exit_code, OUT.exists(), "Delete it" in result.stderr) == (1, False, True)


@pytest.mark.parametrize(
    "start",
    [["", "?"], [FIRST[:500], SECOND[:99]], [FIRST[:500] + SECOND]],
    ids=["overwritten", "cut off", "torn and joined"],
)
def test_lost_workloads_leave_the_others_their_records(start):
    folder = write(Path("a"), lines(RECORDS), [*start, *OTHERS])
    assert rewritten("merge", folder, "--skip-damaged")["records_of_damaged_workloads"] == 32
    assert by_workload(OUT) == {pair for pair in by_workload(RECORDED) if pair[0] in OTHERS}


def mendable():
    named = [record(target={**PI, "model": "é\x01"}, run_secs=[n]) for n in (1, 2, 3, 4)]
    a, b, c, d = map(json.dumps, named)
    text = f"{a}\r\n\n{b}{c.replace('GetSBlock', 'GetBlock')}\r" + d.replace("u00e9", "xC3\\xA9")
    return write(Path("a"), text.encode("utf-16"), [*lines(WORKLOADS), ""]), named


def test_what_has_one_sure_meaning_is_mended():
    folder, meant = mendable()
    assert rewritten("merge", folder) == {}
    assert [json.loads(line, strict=False) for line in lines(RECORDS, OUT)] == meant
    assert run_json("db", "check", OUT, "--json") == {"findings": []}


def test_an_old_releases_records_stay_in_its_own_forms():
    workload = json.loads(lines(WORKLOADS)[0])
    workload[1] = base64.b64encode(
        base64.b64decode(workload[1]).replace(b"0.27.0", b"0.12.0")
    ).decode()
    block = ["GetBlock", [], ["C", "main"], ["b0"]]
    gone = [["SetAxisSeparator", ["b0"], [0, 0, [1]], []], ["PadEinsum", ["b0"], [[1]], []]]
    folder = write(Path("a"), [record(trace=[[block, *gone], []])], [workload])
    found = run_json("db", "check", folder, "--json")["findings"]
    assert [f["code"] for f in found] == ["other-release", "not-in-release", "changed-meaning"]
    assert rewritten("prune", folder) == {}
    assert lines(RECORDS, OUT) == lines(RECORDS, folder)


@pytest.mark.parametrize("command", ["merge", "prune"])
def test_output_never_replaces_anything(command):
    folder = write(Path("a"), lines(RECORDS))
    for out in (folder, folder / RECORDS, "."):
        result = run("db", command, folder, "--out", out)
        assert (result.exit_code, "exists already" in result.stderr) == (1, True)
    assert lines(RECORDS, folder) == lines(RECORDS)
    OUT.mkdir(0o700)
    rewritten(command, folder)
    assert (sorted(Path().iterdir()), OUT.stat().st_mode & 0o777) == ([folder, OUT], 0o700)


@pytest.mark.usefixtures("tvm")
def test_tvm_loads_the_results_and_finds_the_best_record():
    from tvm.s_tir.meta_schedule.database import Workload

    load_intrinsics()

    def best(folder, line):
        mod = Workload.from_json(json.loads(lines(WORKLOADS)[line])).mod
        database = load_in_tvm(folder)
        (top,) = database.get_top_k(database.commit_workload(mod), 1)
        return len(database), [float(seconds) for seconds in top.run_secs]

    rewritten("merge", *halves())
    assert best(OUT, 2) == (60, record(38)[1][1])
    run_json("db", "prune", OUT, "--out", "one", "--target", "2103575e", "--json")
    assert best("one", 2) == (3, record(42)[1][1])
    Path("a").rename("half")
    run_json("db", "merge", mendable()[0], "--out", "mended", "--json")
    assert best("mended", 0) == (4, [1])
