"""Traces against the installed TVM. This file also runs beside TVM 0.25 and 0.26."""

import json
import random

import pytest

from tvmreg.tuning import Trace

from helpers import DATA, refused, rows

KINDS = json.loads((DATA / "tuning/instructions.json").read_text())["kinds"]


@pytest.fixture(scope="module")
def schedules(tvm):
    import schedules

    return schedules


@pytest.fixture(scope="module")
def scheduled(tvm, schedules):
    """Each case's workload, and the real Schedule after it."""
    done = {}
    for name, (workload, steps) in schedules.CASES.items():
        mod = workload()
        done[name] = mod, tvm.s_tir.Schedule(mod, seed=1)
        steps(done[name][1])
    return done


def replayed(tvm, mod, trace):
    sch = tvm.s_tir.Schedule(mod, seed=2)
    trace.apply_to_schedule(sch)
    return sch


def test_the_cases_cover_every_kind(scheduled):
    used = {str(i.kind.name) for _, sch in scheduled.values() for i in sch.trace.insts}
    assert used == {kind["name"] for kind in KINDS}
    assert len(used) == 52


def test_replay_gives_the_module_and_the_trace_that_tvm_has(tvm, scheduled):
    for name, (mod, sch) in scheduled.items():
        trace = Trace.from_json(sch.trace.as_json())
        again = replayed(tvm, mod, trace)
        tvm.ir.assert_structural_equal(again.mod, sch.mod)
        tvm.ir.assert_structural_equal(replayed(tvm, mod, trace.simplified()).mod, sch.mod)
        assert Trace.from_json(again.trace.as_json()).as_python() == trace.as_python(), name


def test_tvm_replays_the_json_of_a_simplified_trace(tvm, scheduled):
    for mod, sch in scheduled.values():
        again = tvm.s_tir.Schedule(mod)
        simplified = Trace.from_json(sch.trace.as_json()).simplified().as_json()
        tvm.s_tir.Trace.apply_json_to_schedule(simplified, again)
        tvm.ir.assert_structural_equal(again.mod, sch.mod)


def test_python_is_printed_as_tvm_prints_it(scheduled):
    for name, (_, sch) in scheduled.items():
        printed = Trace.from_json(sch.trace.as_json()).as_python()
        if name == "padding":  # TVM raises.
            assert printed[-1] == "b2 = sch.decompose_padding(block=b0, loop=l1)"
        else:
            assert printed == list(sch.trace.as_python())


def test_index_maps_are_printed_as_tvm_prints_them(tvm):
    from tvm import tirx
    from tvm.s_tir.schedule import Instruction, InstructionKind

    rng = random.Random(0)
    binary = [tirx.Add, tirx.Sub, tirx.Mul, tirx.FloorDiv, tirx.FloorMod, tirx.Min, tirx.Max]
    binary += [tirx.Div, tirx.Mod, lambda a, b: a ^ b, lambda a, b: a & b, lambda a, b: a | b]
    comparisons = [tirx.LT, tirx.LE, tirx.EQ, tirx.NE, tirx.GT, tirx.GE]

    def condition(axes, depth):
        if depth and rng.random() < 0.5:
            a, b = condition(axes, depth - 1), condition(axes, depth - 1)
            return rng.choice([tirx.And(a, b), tirx.Or(a, b), tirx.Not(a)])
        return rng.choice(comparisons)(rng.choice(axes), index(axes, depth))

    def index(axes, depth):
        if not depth or rng.random() < 0.2:
            return rng.choice([*axes, *axes, tirx.IntImm(dtype, rng.choice([1, 2, 16, -3]))])
        a, b = index(axes, depth - 1), index(axes, depth - 1)
        if rng.random() < 0.1:
            return tirx.Select(condition(axes, depth - 1), a, b)
        return rng.choice(binary)(a, b)

    get = InstructionKind.get
    block = tvm.s_tir.schedule.SBlockRV()
    first = Instruction(get("GetSBlock"), [], ["B", "main"], [block])
    floats = [tirx.FloatImm("float32", x) for x in (0.0, -2.5, 1e-7, 3e38, float("-inf"))]
    for dtype in ["int32", "int64"] * 100:
        axes = [tirx.Var(name, dtype) for name in "ij"]
        results = [index(axes, 3), tirx.Cast("int8", axes[0]), rng.choice(floats)]
        index_map = tirx.IndexMap(axes, results, None)
        real = tvm.s_tir.Trace(
            [first, Instruction(get("TransformBlockLayout"), [block], [index_map], [])], {}
        )
        ours, theirs = Trace.from_json(real.as_json()).as_python()[1], real.as_python()[1]
        # Before 0.27 the operators on bits are calls, which releases print in different ways.
        assert ours == theirs or ("bitwise" in ours and not tvm.__version__.startswith("0.27"))


def test_an_axis_that_is_named_like_a_variable_stays_an_axis(tvm, schedules):
    mod = schedules.chain()
    sch = tvm.s_tir.Schedule(mod)
    block = sch.get_sblock("B")
    sch.get_loops(block)
    size = sch.sample_categorical([4], [1.0])
    tiled = lambda v1, v2: (v1 // size, v2, v1 % size)  # noqa: E731
    sch.transform_layout(block, ("write", 0), tiled, assume_injective_transform=True)
    simplified = Trace.from_json(sch.trace.as_json()).simplified()
    assert "lambda v1_, v2: (v1_ // v1, v2, v1_ % v1,)" in simplified.as_python()[-1]
    again = tvm.s_tir.Schedule(mod)
    tvm.s_tir.Trace.apply_json_to_schedule(simplified.as_json(), again)
    tvm.ir.assert_structural_equal(again.mod, sch.mod)


def test_an_instruction_that_the_schedule_refuses_is_named(tvm, schedules):
    get = ["GetSBlock", [], ["B", "main"], ["b0"]]
    for instructions, path, cause in [
        ([["GetSBlock", [], ["Z", "main"], ["b0"]]], "instructions[0]", "name: Z"),
        ([get, ["GetLoops", ["b0"], [], ["l1"]]], "instructions[1]", "2 outputs here, not 1"),
    ]:
        trace = Trace.from_json([instructions, []])
        (error,) = refused(replayed, tvm, schedules.chain(), trace)
        assert (error.code, error.path) == ("replay-failed", path)
        assert cause in error.message


def test_another_releases_index_map_is_refused_before_anything_is_done(tvm, schedules):
    (row,) = [row for row in rows("tuning/traces.jsonl") if row["name"] == "written/layout"]
    old = json.loads(json.dumps(row["json"]).replace("0.27.0.post1", "0.23.0"))
    sch = tvm.s_tir.Schedule(schedules.chain())
    (error,) = refused(Trace.from_json(old).apply_to_schedule, sch)
    assert (error.code, len(sch.trace.insts)) == ("other-release", 0)
    assert "TVM 0.23.0 wrote" in error.message
