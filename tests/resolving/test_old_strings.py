import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tvmreg
from tvmreg.resolving.context import Context
from tvmreg.resolving.shortest_form import option_string

from helpers import DATA, ROOT, errors, refused, rows, run
from random_targets import CATALOG, random_target


@pytest.fixture(scope="module")
def byoc():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "plugins/tvmreg-byoc")
        import tvmreg_byoc
    return tvmreg.Registry(plugins=[tvmreg_byoc])


# TVM 0.19 misreads these, or takes a value that cannot work.
REFUSED = {
    *("cuda -libs", "llvm -mtriple ", "llvm -mcpu", "llvm -num-cores", "llvm -keys"),
    *(f"llvm -num-cores={n}" for n in ("true", "-1", "4.9", "12abc", "-2147483648")),
    *("llvm -mfloat-abi=bogus", "llvm -jit=bogus -opt-level=9"),
}
# TVM 0.19 misreads or refuses these, which have one sure meaning. Each has the values that differ.
READ = {
    'llvm -model="two words"': {"model": "two words"},
    'llvm -model="one"': {"model": "one"},
    'llvm -mattr="+a,+b"': {"mattr": ["+a", "+b"]},
    "llvm -fast-math=yes": {"fast-math": True},
    "llvm -fast-math=on": {"fast-math": True},
    "llvm -fast_math=1": {"fast-math": True},
    "llvm -num-cores=0x10": {"num-cores": 16},
    "llvm -num-cores=2147483648": {"num-cores": 2147483648},
    "LLVM": {"kind": "llvm"},
    "llvm -MCPU=skylake": {"mcpu": "skylake"},
    "llvm -target=aarch64-linux-gnu": {"mtriple": "aarch64-linux-gnu"},
    "nvidia/nvidia-a100 -libs=cublas": {"arch": "sm_80", "libs": ["cublas"]},
    " nvidia/nvidia-a100": {"arch": "sm_80"},
    '{"kind": "llvm", "fast-math": 1}': {"fast-math": True},
    '{"kind": "llvm", "num-cores": "4"}': {"num-cores": 4},
    '{"kind": "llvm", "mattr": "+avx2"}': {"mattr": ["+avx2"]},
    ' {"kind": "llvm"}': {"kind": "llvm"},
    "llvm\t-mcpu=skylake": {"mcpu": "skylake"},
    "llvm -mcpu=skylake\t-num-cores=4": {"mcpu": "skylake", "num-cores": 4},
    "llvm -mcpu=skylake\n": {"mcpu": "skylake"},
    # With checks on, a rule refuses it.
    "llvm -mtriple=aarch64-linux-gnu -cl-opt=-option:bool=2": {"cl-opt": ["-option:bool=2"]},
}


def test_the_recorded_strings_give_0_19s_config(byoc):
    differing = set()
    for row in rows("strings-0.19.jsonl"):
        text = row["input"]
        findings = byoc.check(text, tvm="0.19", checks=False)
        ours = None if errors(findings) else byoc.target(text, tvm="0.19", checks=False).export()
        if ours and row.get("error") == "unknown option link-params":
            assert "link-params=0" in text or "link-params=false" in text.lower()
        elif json.dumps(ours, sort_keys=True) != json.dumps(row.get("config"), sort_keys=True):
            differing.add(text)
            assert (ours is None) == (text in REFUSED), text
            assert ours is None or READ[text].items() <= ours.items()
    assert differing == REFUSED | READ.keys()


def test_a_syntax_error_points_at_its_place():
    for text, column in [("llvm -mcpu=a extra", 14), ("llvm -model='x", 13), ("llvm -mcpu=", 6)]:
        assert f"column {column}" in refused(tvmreg.target, text)[0].message


GRAPH = {"name": "graph", "link-params": False}
# Where we differ from 0.9 on purpose: the runtime and executor, or None for a refusal.
FLAGS = {
    "llvm -executor=aot": [{"name": "cpp"}, {"name": "aot", "link-params": True}],
    "c -system-lib=0": [{"name": "cpp"}, GRAPH],
    "c -executor=vm": [{"name": "cpp"}, {"name": "vm", "exec-mode": "bytecode"}],
    "cuda --system-lib -host=llvm": [{"name": "cpp", "system-lib": True}, GRAPH],
    "c -executor=aot --interface-api": None,
}


@pytest.mark.parametrize("row", rows("flags-0.9.jsonl"), ids=lambda row: row["input"])
def test_old_flags_move_to_the_runtime_and_executor(row):
    pairs = [(row.get("runtime"), {"name": "cpp"}), (row.get("executor"), GRAPH)]
    recorded = [{"name": r["name"], **r["options"]} if r else default for r, default in pairs]
    expected = FLAGS.get(row["input"], None if "error" in row else recorded)
    if expected is None:
        assert refused(tvmreg.build_config, row["input"], tvm="0.19", checks=False)
    else:
        build = tvmreg.build_config(row["input"], tvm="0.19", checks=False)
        assert [build.runtime.export(), build.executor.export()] == expected


def test_as_a_bare_target_they_show_the_build_to_write():
    text = "c -runtime=c --system-lib -executor=aot"
    hint = refused(tvmreg.target, text)[0].hint
    shown = json.loads(hint.partition(": ")[2].replace("...", '"c"'))
    assert tvmreg.build_config(shown) == tvmreg.build_config(text, tvm="0.19")
    assert '{"target": "cmsis-nn, c"}' in refused(tvmreg.target, "cmsis-nn, c")[0].hint


def test_flags_that_contradict_the_build_are_refused():
    table = {"tvm": "0.19", "target": "c -runtime=c", "runtime": "cpp"}
    assert refused(tvmreg.build_config, table)[0].code == "repeated-key"
    assert "0.10 to 0.19" in refused(tvmreg.build_config, "c -runtime=c", tvm="0.26")[0].message
    assert refused(tvmreg.build_config, "c -runtime=c")[0].code == "aot-target"


def test_tvmcs_lists_agree_where_both_take_them(byoc):
    refusals = set()
    for row in (r for r in rows("objects-0.19.jsonl") if r["what"] == "tvmc" and "config" in r):
        try:
            build = byoc.build_config(row["input"], tvm="0.18", checks=False)
        except tvmreg.ConfigError as error:
            refusals.add(errors(error.findings)[0].code)
            continue
        kinds, host = [target.kind.name for target in build.targets], row["config"].get("host")
        if "cutlass" in kinds:  # tvmc takes the second of these two for a host.
            assert kinds == ["cuda", "cutlass"]
        else:
            assert kinds == [row["config"]["kind"], *(extra["name"] for extra in row["extra"])]
            assert not host or build.host.kind.name == host["kind"]
    # tvmc also took names that never were kinds, and options that no kind declared.
    assert refusals == {"unknown-kind", "unknown-option"}


def releases():
    record = json.loads((DATA / "releases.json").read_text())
    kinds, common = record["first"]["kinds"], record["first"]["common_options"]
    for name, changes in record["changes"].items():
        common |= changes.get("common_options", {}).get("added", {})
        kinds |= changes.get("kinds", {}).get("added", {})
        for gone in changes.get("kinds", {}).get("removed", ()):
            del kinds[gone]
        for kind, change in changes.get("kinds", {}).get("changed", {}).items():
            options = kinds[kind]["options"] | change.get("options", {}).get("added", {})
            removed = change.get("options", {}).get("removed", ())
            kinds[kind]["options"] = {k: v for k, v in options.items() if k not in removed}
            if "default_keys" in change:
                kinds[kind]["default_keys"] = change["default_keys"]["to"]
        if name != "v0.9.0":
            yield int(name.split(".")[1]), kinds, common


def test_each_release_has_its_kinds_options_and_defaults(byoc):
    for release, kinds, common in releases():
        entries = {n: e for n, e in byoc.catalog.kinds.items() if e.releases.has(release)}
        assert entries.keys() == kinds.keys() - {"example_target_hook"}, release
        for name, entry in entries.items():
            recorded = {**kinds[name]["options"], **common}
            types = {key: option.type_name for key, option in entry.shape(release).options.items()}
            assert types == {k: o["type"] for k, o in recorded.items() if k != "kind"}
            export = byoc.target(name, tvm=f"0.{release}", ignore=["unset-vtcm"]).export()
            assert export.pop("keys") == kinds[name]["default_keys"]
            assert ("feature.is_test" in export) == (name == "test" and release >= 24)
            defaults = {
                key: option["default"] for key, option in recorded.items() if "default" in option
            }
            # The record gives trn the defaults that its source seems to. The wheels have none.
            assert {
                k: v for k, v in export.items() if k in recorded.keys() - {"kind", "tag", "mtriple"}
            } == ({} if name == "trn" else defaults)


def test_arm_keys_follow_the_release():
    keys = [tvmreg.target("llvm -mtriple=aarch64", tvm=f"0.{n}").keys for n in (10, 11, 12)]
    assert keys == [("cpu",), ("arm_cpu",), ("arm_cpu", "cpu")]


def test_a_tags_option_that_the_release_lacks_is_left_out():
    target = tvmreg.target("nvidia/nvidia-a100", tvm="0.14")
    assert [(f.code, f.path) for f in target.findings] == [
        ("tag-option-dropped", "l2_cache_size_bytes")
    ]


def test_strings_round_trip():
    rng, context, written = random.Random(6), Context.of(CATALOG), 0
    for spec in (random_target(rng) for _ in range(400)):
        if errors(tvmreg.check(spec, checks=False)) or "feature." in repr(spec):
            continue
        target = tvmreg.target(spec, checks=False)
        assert (
            tvmreg.target(option_string(context, target), checks=False).export() == target.export()
        )
        written += 1
    assert written > 250


@given(st.lists(st.text("ab ,'\"\\=-é", max_size=6).map(str.strip), max_size=3))
def test_any_unpadded_text_round_trips(words):
    target = tvmreg.target({"kind": "ext_dev", "libs": words, "host": {"kind": "c", "libs": words}})
    assert tvmreg.target(option_string(Context.of(CATALOG), target)) == target


def test_format_string():
    result = run("resolve", "nvidia/jetson-nano", "--format", "string", "--tvm", "0.19")
    assert result.stdout.startswith("cuda -arch=sm_53 -max_shared_memory_per_block=49152 ")
    result = run("resolve", '{"kind": "c", "feature.x": 1}', "--format", "string")
    assert (result.exit_code, "feature.x" in result.stderr) == (1, True)


@given(st.text() | st.text("lvm c-=,'\"\\\t{").map("llvm {}".format))
def test_any_text_gives_a_result_or_a_config_error(text):
    try:
        assert tvmreg.build_config(text).targets
    except tvmreg.ConfigError as error:
        assert errors(error.findings)  # noqa: PT017
