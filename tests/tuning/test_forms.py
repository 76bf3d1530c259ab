"""What is known of one instruction is used for others of its form, and only for those."""

import json
from pathlib import Path

import pytest

import tvmreg
from tvmreg.base.findings import Report
from tvmreg.tuning import Trace
from tvmreg.tuning.instructions import Instructions
from tvmreg.tuning.trace_reader import TraceReader

import benchmark_inputs
from databases import load_in_tvm, records
from helpers import plugin, refused

START = [
    ["GetSBlock", [], ["C", "main"], ["b0"]],
    ["GetLoops", ["b0"], [], ["l1", "l2", "l3"]],
    ["Reorder", ["l1", "l2"], [], []],
    ["Split", ["l1", "None", 4], [1, 0], ["l4", "l5"]],
    ["SamplePerfectTile", ["l2"], [2, 64], ["v6", "v7"]],
]


@pytest.mark.parametrize(
    ("row", "decision", "said"),
    [
        (["Reorder", ["l3", "l3"], [], []], None, "names a loop twice"),
        (["Reorder", ["l3", "l9"], [], []], None, '"l9" is used before'),
        (["Reorder", ["l3", "b0"], [], []], None, '"b0" is a block'),
        (["Reorder", ["l3"], [], ["l8"]], None, "makes 0 outputs"),
        (["GetLoops", ["b0"], [], ["l8", "l9", "l1"]], None, '"l1" is made a second time'),
        (["GetLoops", ["b0"], [], ["l8", "l9", "l9"]], None, '"l9" is made a second time'),
        (["Split", ["l3", "None", 0], [1, 0], ["l8", "l9"]], None, "must be positive"),
        (["Split", ["l3", "None", 4.0], [1, 0], ["l8", "l9"]], None, "factors must be"),
        (["SamplePerfectTile", ["l3"], [2, 64], ["v8", "v9"]], [8, 0], "must be positive"),
        (["SamplePerfectTile", ["l3"], [3, 64], ["v8", "v9", "v10"]], [8, 8], "on 2 factors"),
    ],
)
def test_a_mistake_is_found_after_a_sound_instruction_like_it(row, decision, said):
    decisions = [[4, [8, 8]], [5, decision]] if decision else [[4, [8, 8]]]
    (finding,) = refused(Trace.from_json, [[*START, row], decisions])
    assert said in finding.message


def test_a_plugins_rule_sees_every_name():
    def check(inputs, *_):
        if inputs == ["l2"]:
            raise ValueError("not that one")

    kind = tvmreg.InstructionKindDef("Mark").set_call("mark(loop: loop)").set_check(check)
    registry = tvmreg.Registry(plugins=[plugin(instruction_kinds=[kind])])
    marks = [["Mark", [name], [], []] for name in ("l1", "l2")]
    (finding,) = refused(Trace.from_json, [[*START[:2], *marks], []], registry=registry)
    assert finding.path == "instructions[3]"


@pytest.mark.parametrize("release", [12, 27])
def test_each_instruction_is_what_reading_it_alone_gives(folder, release):
    def facts(read):
        return read.row, read.native, read.needs, read.makes, read.is_outdated, read.is_special

    catalog = tvmreg.Registry().catalog
    reader, alone = TraceReader(catalog, release), Instructions(catalog, release, False)
    for _, (trace, *_) in records(benchmark_inputs.database(folder, 100)):
        older = json.dumps(trace).replace("GetSBlock", "GetBlock").replace("[1, 0], [", "[1], [")
        for rows, decisions in (trace, json.loads(older)):
            together = reader.read([rows, decisions], Report()).instructions
            assert list(map(facts, together)) == [facts(alone.read(row)) for row in rows]


@pytest.mark.usefixtures("tvm", "folder")
def test_the_benchmarks_traces_all_differ_and_tvm_loads_them():
    database = benchmark_inputs.database(Path(), 200)
    assert len({json.dumps(parts[0]) for _, parts in records(database)}) == 200
    assert len(load_in_tvm(database)) == 200
