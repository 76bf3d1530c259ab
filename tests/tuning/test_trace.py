import copy
import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvmreg
from tvmreg import InstructionKindDef
from tvmreg.testing import check_plugin
from tvmreg.tuning import Trace

from helpers import DATA, plugin, python, refused, rows, succeeded, summary

RECORDED = {row["name"]: row for row in rows("tuning/traces.jsonl")}
KINDS = json.loads((DATA / "tuning/instructions.json").read_text())["kinds"]

BLOCK = ["GetSBlock", [], ["C", "main"], ["b0"]]
LOOPS = ["GetLoops", ["b0"], [], ["l1", "l2"]]
TILE = ["SamplePerfectTile", ["l1"], [2, 16], ["v3", "v4"]]
CHOICE = ["SampleCategorical", [], [[1, 2], [0.5, 0.5]], ["v3"]]


def after_loops(*instructions, decisions=()):
    return [[BLOCK, LOOPS, *instructions], list(decisions)]


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_trace_is_read_printed_and_simplified_as_by_tvm(name):
    row = RECORDED[name]
    trace = Trace.from_json(row["json"])
    assert (json.dumps(trace.as_json()), trace.findings) == (json.dumps(row["json"]), ())
    assert trace.as_python() == row["as_python"] or "error" in row["as_python"]
    for key, cut in (("simplified", False), ("simplified_no_postproc", True)):
        # TVM overlooks uses inside lists and index maps. In those rows nothing is dead.
        is_wrong = "error" in row[key] or name == "written/layout_uses_sample"
        assert trace.simplified(cut).as_json() == (row["json"] if is_wrong else row[key])


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind["name"])
def test_a_kind_has_tvms_purity_and_counts(kind):
    name = kind["name"]
    instructions = (i for row in RECORDED.values() for i in row["json"][0])
    _, inputs, attrs, outputs = example = next(i for i in instructions if i[0] == name)
    home = next(row["json"][0] for row in RECORDED.values() if example in row["json"][0])
    before = home[: home.index(example)]
    kept = Trace.from_json([[*before, example], []]).simplified().as_json()[0]
    count = sum(i[0] == name for i in Trace.from_json([before, []]).simplified().as_json()[0])
    assert (sum(i[0] == name for i in kept) == count) == kind["is_pure"]
    (error,) = refused(Trace.from_json, [[*before, [name, inputs, [*attrs, 0, 0, 0], outputs]], []])
    assert f"takes {kind['num_attrs']} attr" in error.message


@pytest.mark.parametrize(
    ("instruction", "code", "path", "words"),
    [
        (["Spilt", ["l1"], [], []], "unknown-instruction", "", 'Did you mean "Split"'),
        (["Unroll", ["l1"], []], "bad-instruction", "", "[kind, inputs, attrs, outputs]"),
        (["Unroll", [], [], []], "bad-instruction", ".inputs", "takes 1 input, but has 0"),
        (["Unroll", ["l1"], {}, []], "bad-instruction", ".attrs", "expected a list"),
        (["Unroll", ["l1"], [], ["l9"]], "bad-instruction", ".outputs", "makes 0 outputs"),
        (["Unroll", ["l7"], [], []], "bad-variable", ".inputs", "before any instruction makes"),
        (["Unroll", ["b0"], [], []], "bad-variable", ".inputs", "is a block, but it takes a loop"),
        (["Unroll", [3], [], []], "bad-instruction", ".inputs[0]", "must be a loop, but is 3"),
        (["Bind", ["l1"], [1], []], "bad-instruction", ".attrs[0]", "must be text"),
        (["Fuse", ["l1"], [2], ["l3"]], "bad-instruction", ".attrs[0]", "true, false, 0 or 1"),
        (["Fuse", [], [1], ["l3"]], "bad-instruction", "", "1 loop or more"),
        (["Fuse", ["l1"], [1], ["l2"]], "bad-variable", ".outputs", "a second time"),
        (["Fuse", ["l1"], [1], ["x; y"]], "bad-instruction", ".outputs[0]", "no name"),
        (["Split", ["l1", "None", "None"], [1, 0], ["l3", "l4"]], "bad-instruction", "", "one"),
        (["Split", ["l1", 0, 4], [1, 0], ["l3", "l4"]], "bad-instruction", "", "positive"),
        (["Split", ["l1", 2, 4], [1, 0], ["l3"]], "bad-instruction", "", "2 loops, not 1"),
        (["Split", ["l1", 2, "l2"], [1, 0], ["l3", "l4"]], "bad-variable", ".inputs", "a loop"),
        (["CacheRead", ["b0", ["b9"]], [0, "a"], ["b3"]], "bad-variable", ".inputs", '"b9"'),
        (["Annotate", ["b0", "text"], ["k"], []], "bad-variable", ".inputs", "pair of quotes"),
        (["Annotate", ["b0", ["v9"]], ["k"], []], "bad-variable", ".inputs", '"v9"'),
        (["ReIndex", ["b0"], [0, 2], ["b3"]], "bad-instruction", ".attrs[0]", "1 for write"),
        (["TransformBlockLayout", ["b0"], ["{}"], []], "bad-instruction", ".attrs[0]", "no index"),
        (["GetSBlock", [], ["C", None], ["b3"]], "bad-instruction", ".attrs[1]", "must be text"),
        (["Merge", ["l1"], [], ["l3"]], "bad-instruction", "", "2 loops or more"),
        (["Reorder", ["l1", "l1"], [], []], "bad-instruction", "", "twice"),
        (["Blockize", [[]], [True], ["b3"]], "bad-instruction", "", "needs blocks"),
        (["SetScope", ["b0"], [-1, "local"], []], "bad-instruction", ".attrs[0]", "from 0"),
        ([*TILE[:2], [2, 0], TILE[3]], "bad-instruction", "", "max_innermost_factor"),
        (["SetAxisSeparator", ["b0"], [0, 0, [1]], []], "not-in-release", "", "dropped"),
        (["CacheIndex", ["b0"], [0], ["b3"]], "not-in-release", "", "since TVM 0.12"),
        ([*TILE[:2], [3, 16], TILE[3]], "bad-instruction", "", "n is 3"),
    ],
)
def test_a_bad_instruction_is_one_error_with_its_place(instruction, code, path, words):
    (error,) = refused(Trace.from_json, after_loops(instruction))
    assert (error.code, error.path) == (code, f"instructions[2]{path}")
    assert words in str(error)


@pytest.mark.parametrize(
    ("instruction", "decision", "words"),
    [
        (CHOICE, [2, 2], "no position among the candidates"),
        (CHOICE, [2, -1], "no position among the candidates"),
        (CHOICE, [2, [0]], "must be a whole number"),
        (CHOICE, [2, True], "must be a whole number"),
        (CHOICE, [3, 0], "there is no instruction 3"),
        (CHOICE, [-1, 0], "there is no instruction -1"),
        (CHOICE, [1, 0], "takes no decision"),
        (CHOICE, [2], "expected [position, decision]"),
        (CHOICE, [2, None], "expected [position, decision]"),
        (TILE, [2, [8]], "decided on 1"),
        (TILE, [2, [8, 0]], "positive"),
        (["SampleComputeLocation", ["b0"], [], ["l3"]], [2, -3], "-2 for inline"),
    ],
)
def test_a_bad_decision_is_refused(instruction, decision, words):
    (error,) = refused(Trace.from_json, after_loops(instruction, decisions=[decision]))
    assert (error.code, error.path) == ("bad-decision", "decisions[0]")
    assert words in error.message


def test_mistakes_come_together_and_one_does_not_cause_more():
    trace = [[["GetSBlok", [], [], ["b0"]], LOOPS, CHOICE], [[2, 0], [2, 1]]]
    found = refused(Trace.from_json, trace)
    assert [error.path for error in found] == ["instructions[0]", "decisions[1]"]


def test_a_variable_inside_an_index_map_must_be_made_first():
    (block, _, layout), _ = RECORDED["written/layout_uses_sample"]["json"]
    (error,) = refused(Trace.from_json, [[block, layout], []])
    assert '"v1" is used before' in error.message


def test_simplifying_renumbers_inside_an_index_map():
    row = RECORDED["written/layout_uses_sample"]
    (block, *rest), _ = json.loads(json.dumps(row["json"]).replace("v1", "v3"))
    assert Trace.from_json([[block, LOOPS, *rest], [[2, 1]]]).simplified().as_json() == row["json"]


def test_any_names_will_do_for_variables():
    trace = [
        [[*BLOCK[:3], ["gemm"]], ["GetLoops", ["gemm"], [], ["i"]], ["Unroll", ["i"], [], []]],
        [],
    ]
    assert Trace.from_json(trace).as_python()[2] == "sch.unroll(loop=i)"
    assert Trace.from_json(trace).simplified().as_python()[2] == "sch.unroll(loop=l1)"


def test_printed_text_cannot_break_out_of_its_quotes():
    value = {"a": 'x"\n'}
    line = Trace.from_json(
        after_loops(["Annotate", ["b0", value], ['"); boom("'], []])
    ).as_python()[2]
    seen = {}
    sch = type("Schedule", (), {"annotate": staticmethod(seen.update)})
    exec(line, {"sch": sch, "b0": 0})
    assert seen == {"block_or_loop": 0, "ann_key": '"); boom("', "ann_val": value}


def old_map():
    """In the form of TVM 0.21 and earlier."""
    variable = {"type_key": "tir.Var", "attrs": {"dtype": "int32", "name": "4"}}
    nodes = [
        {"type_key": ""},
        {"type_key": "tir.IndexMap", "attrs": {"initial_indices": "2", "final_indices": "5"}},
        {"type_key": "Array", "data": [3]},
        variable,
        {"type_key": "runtime.String", "repr_str": "i"},
        {"type_key": "Array", "data": [6]},
        {"type_key": "tir.FloorDiv", "attrs": {"a": "3", "b": "7", "dtype": "int32"}},
        {"type_key": "IntImm", "attrs": {"dtype": "int32", "value": "4"}},
    ]
    return json.dumps({"root": 1, "nodes": nodes, "attrs": {"tvm_version": "0.9.0"}})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["GetBlock", [], ["C", "main"], ["b3"]], ["GetSBlock", [], ["C", "main"], ["b3"]]),
        (["Split", ["l1", 4], [], ["l3"]], ["Split", ["l1", 4], [1, 0], ["l3"]]),
        (["Split", ["l1", 4], [0], ["l3"]], ["Split", ["l1", 4], [0, 0], ["l3"]]),
        (["Fuse", ["l1"], [], ["l3"]], ["Fuse", ["l1"], [1], ["l3"]]),
        (["ComputeAt", ["b0", "l1"], [1], []], ["ComputeAt", ["b0", "l1"], [1, -1], []]),
        (["CacheRead", ["b0"], [0, "a"], ["b3"]], ["CacheRead", ["b0", []], [0, "a"], ["b3"]]),
        (["CacheWrite", ["b0"], [0, "a"], ["b3"]], ["CacheWrite", ["b0", []], [0, "a"], ["b3"]]),
        (["Blockize", ["l1"], [], ["b3"]], ["Blockize", ["l1"], [True], ["b3"]]),
        (["Tensorize", ["l1"], ["dot"], []], ["Tensorize", ["l1"], ["dot", True], []]),
        (
            ["TransformLayout", ["b0"], [0, 1, old_map()], []],
            ["TransformLayout", ["b0", old_map()], [0, 1, None, False], []],
        ),
    ],
    ids=lambda row: row[0],
)
def test_an_older_form_is_brought_up_to_date(old, new):
    assert Trace.from_json(after_loops(old)).as_json() == after_loops(new)


def test_an_older_index_map_is_printed_and_its_release_is_named():
    trace = Trace.from_json(after_loops(["TransformBlockLayout", ["b0"], [old_map()], []]))
    assert trace.as_python()[2].endswith("index_map=lambda i: (i // 4,))")
    assert summary(trace.findings) == [("note", "other-release", "instructions[2]")]
    assert "0.9.0" in trace.findings[0].message


@pytest.mark.parametrize("change", [("tir.FloorDiv", "fork.Strange"), ('"a": "3"', '"a": "6"')])
def test_an_index_map_that_cannot_be_spelled_out_is_printed_whole(change):
    text = old_map().replace(*change)
    line = Trace.from_json(after_loops(["TransformBlockLayout", ["b0"], [text], []])).as_python()[2]
    assert line.endswith(f"index_map=tvm.ir.load_json({json.dumps(text)}))")


def test_a_trace_is_a_value():
    written = after_loops(CHOICE, decisions=[[2, 1]])
    given = json.loads(json.dumps(written))
    trace = Trace.from_json(given)
    given[0][2][2][0].clear()
    trace.as_json()[0][2][2][0].clear()
    assert trace.as_json() == written
    assert {trace, pickle.loads(pickle.dumps(trace))} == {trace}
    assert trace != Trace.from_json(after_loops(CHOICE, decisions=[[2, 0]]))


JSON = st.recursive(
    st.sampled_from([None, True, 0, 1, -1, 2**70, 0.5, "", "b0", "l1", "None", '"', "{", "Split"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("a"), inner),
)


@settings(max_examples=400)
@given(st.sampled_from([name for name in RECORDED if "written" in name]), JSON, st.randoms())
def test_a_changed_trace_is_refused_or_can_be_used(name, value, rng):
    place = data = json.loads(json.dumps(RECORDED[name]["json"]))
    while (
        type(inner := place[index := rng.randrange(len(place))]) is list
        and inner
        and rng.random() < 0.85
    ):
        place = inner
    place[index] = value
    try:
        trace = Trace.from_json(data)
    except tvmreg.ConfigError as error:
        assert "plugin-error" not in str(error)  # noqa: PT017
        return
    compile("\n".join(trace.as_python()), "trace", "exec")
    assert Trace.from_json(trace.as_json()) == trace
    assert trace.simplified().simplified() == trace.simplified()


def registry_of(*kinds):
    return tvmreg.Registry(plugins=[plugin(instruction_kinds=kinds)])


def test_a_plugins_call_gives_checking_printing_and_replay():
    kind = InstructionKindDef("Pick").set_is_pure().set_call("pick(loop: loop, @n: int) -> expr")
    registry = registry_of(kind)
    trace = Trace.from_json(after_loops(["Pick", ["l2"], [3], ["v3"]]), registry=registry)
    assert trace.as_python()[2] == "v3 = sch.pick(loop=l2, n=3)"
    assert trace.simplified().as_json() == [[], []]
    picked = []

    class Schedule:
        def get_sblock(self, name, func_name):
            return name

        def get_loops(self, block):
            return ["i", "j"]

        def pick(self, loop, n):
            picked.append((loop, n))
            return n

    trace.apply_to_schedule(Schedule())
    assert picked == [("j", 3)]
    bad = after_loops(["Pick", ["b0"], [3], ["v3"]])
    assert [e.code for e in refused(Trace.from_json, bad, registry=registry)] == ["bad-variable"]


def test_a_plugins_outputs_and_attrs_may_be_of_its_own_making():
    halve = InstructionKindDef("Halve").set_as_python(lambda *_: "outer, inner = halve(sch)")
    mark = InstructionKindDef("Mark").set_call("mark(loop: loop, @at: any, @n: int | None)")
    mark.set_attrs_from_json(lambda attrs: (range(attrs["to"]), None))
    written = after_loops(
        ["Halve", ["l1"], [], ["outer", "inner"]], ["Mark", ["inner"], {"to": 2}, []]
    )
    trace = Trace.from_json(written, registry=registry_of(halve, mark))
    assert copy.deepcopy(trace).simplified().as_json() == written
    assert trace.as_python()[3] == "sch.mark(loop=inner, at=range(0, 2), n=None)"


def test_a_plugins_fault_names_the_plugin_and_spares_other_traces():
    crashing = InstructionKindDef("Boom").set_attrs_from_json(lambda attrs: attrs[9])
    registry = registry_of(crashing, InstructionKindDef("Odd").set_call("odd(x: thing)"))
    for name in ("Boom", "Odd"):
        (error,) = refused(Trace.from_json, [[[name, [], [], []]], []], registry=registry)
        assert (error.code, "acme" in error.message) == ("plugin-error", True)
    assert Trace.from_json(after_loops(), registry=registry).as_json() == after_loops()
    with pytest.raises(AssertionError, match=r"(?s)Boom has neither as_python.*is no type"):
        check_plugin(
            plugin(
                instruction_kinds=[crashing, InstructionKindDef("Odd").set_call("odd(x: thing)")]
            )
        )


def test_a_call_with_an_input_after_a_spread_one_is_the_plugins_fault():
    registry = registry_of(InstructionKindDef("Last").set_call("last(*loop, block: block)"))
    written = after_loops(["Last", ["l1", "b0"], [], []])
    (error,) = refused(Trace.from_json, written, registry=registry)
    assert (error.code, "takes all the other inputs" in error.message) == ("plugin-error", True)


def test_a_built_in_kind_wins_a_clash_and_between_plugins_nobody_does():
    assert "built-in" in registry_of(InstructionKindDef("Split")).plugins[1].error
    twins = [plugin(name, instruction_kinds=[InstructionKindDef("Twin")]) for name in ("a", "b")]
    registry = tvmreg.Registry(plugins=twins)
    (error,) = refused(Trace.from_json, [[["Twin", [], [], []]], []], registry=registry)
    assert (error.code, "a and b" in error.message) == ("name-clash", True)


def test_nothing_of_tuning_is_imported_until_it_is_used_and_then_not_tvm():
    script = """
import sys, tvmreg
tvmreg.target("llvm")
print([m for m in sys.modules if "tuning" in m or m == "tvmreg.builtin.instructions"])
tvmreg.tuning.Trace.from_json([[["EnterPostproc", [], [], []]], []]).as_python()
print("tvm" in sys.modules)
"""
    assert succeeded(python("-c", script)) == "[]\nFalse\n"
