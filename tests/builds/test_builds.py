import pickle
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvmreg
from tvmreg import CheckDef, RuntimeDef

from helpers import A100, PI, ROOT, npu, plugin, refused, registry_with, rows, summary

MCU = {"tvm": "0.19", "target": "c -mcpu=cortex-m55", "runtime": "crt", "executor": "aot"}


@pytest.fixture(scope="module")
def byoc():
    sys.path.insert(0, str(ROOT / "plugins/tvmreg-byoc"))
    import tvmreg_byoc

    sys.path.pop(0)
    # TVM's own test kind, which the recorded rows use.
    hook = tvmreg.TargetKindDef("example_target_hook").set_default_device_type(1)
    extra = plugin(target_kinds=[hook.set_attr("RelayToTIR", True)])
    return tvmreg.Registry(plugins=[tvmreg_byoc, extra])


def recorded(*sorts):
    return [row for row in rows("objects-0.19.jsonl") if row["what"] in sorts]


# TVM takes these. A host that is no CPU and these pools cannot work.
STRICTER = [
    ["cuda -host=opencl"],
    {"pool_name": "", "targets": []},
    {"pool_name": "a b", "targets": ["c"], "size_hint_bytes": -7, "read_latency_cycles": -2},
    ["sram", "sram"],
]


@pytest.mark.parametrize("row", recorded("multi_target"), ids=lambda row: " | ".join(row["input"]))
def test_lists_of_targets_agree_with_tvm_0_19(byoc, row):
    if "error" in row or row["input"] in STRICTER:
        assert refused(byoc.build_config, row["input"], tvm="0.19")
    else:
        build = byoc.build_config(row["input"], tvm="0.19")
        assert build.host == byoc.target(row["host"].split(" -mtriple")[0], tvm="0.19")
        assert [target.host for target in build.targets] == [build.host] * len(row["input"])


@pytest.mark.parametrize("row", recorded("workspace_pool", "constant_pool", "workspace_pools"))
def test_pools_agree_with_tvm_0_19(row):
    key = row["what"].split("_")[0] + "_memory_pools"
    given = row["input"]
    pools = [{"pool_name": n, "targets": ["c"]} for n in given] if "names" in row else [given]
    table = {**MCU, "target": "c", key: pools}
    if given in STRICTER:
        assert refused(tvmreg.build_config, table)
        return
    bursts = {text.split()[0]: size for text, size in row["pool"]["target_burst_bytes"].items()}
    targets = [tvmreg.target(text, tvm="0.19").export() for text in row["pool"]["targets"]]
    expected = {**row["pool"], "targets": targets, "target_burst_bytes": bursts}
    assert tvmreg.build_config(table).export()[key] == [expected]


def test_defaults_follow_the_release():
    for release, executor in ((None, "vm"), ("0.20", "vm"), ("0.19", "graph")):
        build = tvmreg.build_config("c", tvm=release)
        assert (build.runtime.name, build.executor.name) == ("cpp", executor)
    assert (
        tvmreg.build_config({"target": "c", "runtime": {"system-lib": True}}).runtime.name == "cpp"
    )


def test_the_target_is_the_first_that_is_no_external_codegen(byoc):
    assert byoc.build_config(["cudnn", "c"], tvm="0.19").target.kind.name == "c"
    assert byoc.build_config("cudnn", tvm="0.19").target.kind.name == "cudnn"


def test_the_host_key():
    orin = "nvidia/jetson-orin-nano"
    for host, cores in (({"num-cores": 2}, 2), ({**PI, "num-cores": 3}, 3)):
        build = tvmreg.build_config({"target": orin, "host": host})
        assert (build.target.host.attrs["num-cores"], build.findings) == (cores, ())
    lost = tvmreg.build_config({"target": {**A100, "host": "c"}, "host": PI})
    assert summary(lost.findings) == [("warning", "host-replaced", "target.host")]
    for host, path in ((A100, "target.host"), ({"num-cores": 0}, "host.num-cores")):
        assert [f.path for f in refused(tvmreg.build_config, {"target": orin, "host": host})] == [
            path
        ]


def test_a_kind_that_lowers_to_a_cpu_is_not_built_for_this_machine():
    build = registry_with(npu().set_lowering(lambda config: PI)).build_config("npu")
    assert build.target.lower().host == tvmreg.target(PI)


@pytest.mark.parametrize(
    ("runtime", "executor", "target", "fine"),
    [
        ("cpp", "aot", "c", True),
        ("cpp", "aot -unpacked-api", "c", False),
        ("cpp", "aot -interface-api=c", "c", False),
        ("cpp", "aot", "hexagon", False),
        ("cpp", "graph", "hexagon", True),
        ("crt", "aot -interface-api=c", "c", False),
        ("crt", "aot -interface-api=c -unpacked-api", "c", True),
        ("crt", "graph", "llvm", False),
        ("crt -system-lib", "graph", "llvm", True),
    ],
)
def test_runtime_with_executor_with_host(runtime, executor, target, fine):
    table = {"tvm": "0.19", "runtime": runtime, "executor": executor, "target": target}
    assert tvmreg.build_config(table, checks=False).runtime.name == runtime[:3]
    if not fine:
        assert refused(tvmreg.build_config, table)[0].code.startswith("runtime-")
    else:
        assert {f.severity for f in tvmreg.build_config(table).findings} <= {"note"}


def test_the_c_runtime_has_no_virtual_machine():
    table = {"tvm": "0.19", "target": "c", "runtime": "crt", "executor": "vm"}
    assert refused(tvmreg.build_config, table)[0].code == "runtime-executor"


def pool(**more):
    return {"workspace_memory_pools": [{"pool_name": "sram", "targets": ["c"], **more}]}


def test_ignored_pools_name_each_release_in_which_they_work():
    (finding,) = tvmreg.build_config({"tvm": "0.26", "target": "c", **pool()}).findings
    assert "0.10 to 0.19 and 0.27" in finding.hint


@pytest.mark.parametrize(
    ("table", "code"),
    [
        ({"tvm": "0.26", "target": "c", **pool()}, "ignored-attribute"),
        ({"target": "c", **pool()}, "pools-unused"),
        ({**MCU, "executor": "graph", **pool()}, "pools-unused"),
        ({"tvm": "0.19", "target": "c", "executor": "vm", **pool()}, "pools-unused"),
        ({**MCU, "pass_context": {"config": {"tir.usmp.enable": False}}, **pool()}, "pools-unused"),
        ({**MCU, "target": ["c", A100], **pool()}, "pools-incomplete"),
        ({"tvm": "0.12", "target": "c", "attrs": {"system_lib_prefix": "a"}}, "ignored-attribute"),
        ({"target": "c", "attrs": {"mine": [1]}}, "undeclared-attribute"),
        ({"target": "c", "ignore": ["nosuch"]}, "unknown-code"),
    ],
)
def test_what_has_no_effect_draws_a_warning(table, code):
    assert [(f.severity, f.code) for f in tvmreg.build_config(table).findings] == [
        ("warning", code)
    ]


@pytest.mark.parametrize(
    ("more", "path"),
    [
        ({"size_hint_bytes": 0}, "size_hint_bytes"),
        ({"is_internal": True}, "is_internal"),
        ({"targets": ["c -mcpu=cortex-m4"]}, "targets[0]"),
        ({"target_burst_bytes": {"llvm": 8}}, "target_burst_bytes.llvm"),
        ({"target_burst_bytes": {"c": 0}}, "target_burst_bytes.c"),
    ],
)
def test_a_bad_pool(more, path):
    (error,) = refused(tvmreg.build_config, {**MCU, **pool(**more)})
    assert error.path == f"workspace_memory_pools[0].{path}"


def test_attributes_have_one_form():
    def attrs(given, release=None):
        build = tvmreg.build_config({"target": "c", "functions": {"f": given}}, tvm=release)
        return build.export()["functions"]["f"]

    for written in ("c_packed_func", "C_PACKED_FUNC", 1, "1"):
        assert attrs({"calling_conv": written}) == {"calling_conv": 1}
    assert attrs({"target": "c"}) == {"target": tvmreg.target("c").export()}
    assert attrs({"tirx.noalias": 1}, "0.23") == {"tir.noalias": True}
    assert attrs({"tir": {"noalias": True}}, "0.24") == {"tirx.noalias": True}
    for name in ("Constants", "constants", "executor", "is_external_codegen", "RelayToTIR"):
        assert refused(tvmreg.build_config, {"target": "c", "attrs": {name: True}})


def test_a_plugin_adds_attributes_and_rules_on_builds():
    def needs_host(context):
        if context.origin("host") == "default" and context.build.runtime.name == "rt":
            context.error("name the host", path="host")

    registry = registry_with(
        runtimes=[RuntimeDef("rt")],
        attributes=[tvmreg.AttributeDef("acme.slot", int, "function", minimum=0, unique=True)],
        checks=[CheckDef("rt-host", needs_host, scope="build")],
    )
    table = {"target": "c", "runtime": "rt", "functions": {n: {"acme.slot": 1} for n in "ab"}}
    assert [f.code for f in refused(registry.build_config, table)] == ["repeated-value", "rt-host"]
    assert registry.build_config({**table, "functions": {}, "host": "c"}).findings == ()


@pytest.mark.parametrize(
    "table",
    [
        "cuda",
        "raspberry-pi/4b-aarch64",
        "nvidia/jetson-nano",
        {"target": ["nvidia/jetson-orin-nano", PI], "functions": {"f": {"target": A100}}},
        {**MCU, **pool(size_hint_bytes="1 MiB", target_burst_bytes={"c": 8})},
    ],
)
def test_a_build_is_canonical_and_pickles(table):
    build = tvmreg.build_config(table)
    again = tvmreg.build_config(build.export())
    assert (again.export(), hash(again)) == (build.export(), hash(build))
    assert {f.code for f in again.findings} <= {f.code for f in build.findings}
    assert pickle.loads(pickle.dumps(build)) == build == tvmreg.build_config(build)


KEYS = "tvm target host runtime executor attrs functions ignore workspace_memory_pools"
INNER = "kind tag name host pool_name targets target_burst_bytes global_symbol calling_conv target"
WORDS = ["c", "cuda", "cpp", "vm", "0.19", "arm/pynq", "", "c -host=c"]
parts = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS),
    lambda v: (
        st.lists(v, max_size=2) | st.dictionaries(st.sampled_from(INNER.split()), v, max_size=3)
    ),
    max_leaves=8,
)


@pytest.mark.heavy
@settings(max_examples=1500)
@given(st.dictionaries(st.sampled_from(KEYS.split()), parts, max_size=3))
def test_any_table_gives_a_build_or_a_config_error(table):
    try:
        build = tvmreg.build_config({"target": "c", **table})
    except tvmreg.ConfigError as error:
        codes = {f.code for f in error.findings if f.severity == "error"}
    else:
        codes = {"none"}
        assert tvmreg.build_config(build.export()) == build
    assert codes - {"plugin-error"} == codes != set()


def test_a_lowering_sees_the_host_that_the_build_implies():
    registry = registry_with(npu().set_lowering(lambda config: config.get("host", "c")))
    assert registry.build_config([PI, "npu"]).targets[1].lower().attrs["mcpu"] == "cortex-a72"


def test_only_a_targets_tag_is_left_out_of_the_fingerprint():
    one, two = (tvmreg.build_config({"target": "c", "attrs": {"tag": n}}) for n in (1, 2))
    assert one != two
