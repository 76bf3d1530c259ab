import ast
import importlib

import pytest

import tvmreg
from tvmreg import CheckDef, HintDef, ToolchainDef, wording
from tvmreg.testing import check_plugin

from helpers import A100, PI, ROOT, npu, plugin, refused, registry_with, summary


def test_the_built_ins_import_only_what_plugins_may():
    imported = set()
    for path in (ROOT / "tvmreg/builtin").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "tvmreg":
                imported.update((node.module, alias.name) for alias in node.names)
    assert ("tvmreg", "hookimpl") in imported
    for module, name in imported:
        if not module.startswith(("tvmreg.builtin", "tvmreg.codegen")):
            assert name in importlib.import_module(module).__all__


def test_kinds_and_tags_are_listed():
    registry = registry_with(npu().def_option("size", int), tags=[tvmreg.TagDef("acme/a", "npu")])
    assert registry.kinds().keys() - tvmreg.kinds().keys() == {"npu"}
    assert registry.tags() == sorted([*tvmreg.tags(), "acme/a"])
    kind = registry.kinds()["npu"]
    assert (kind.options[0], kind.is_stock, tvmreg.kinds()["llvm"].is_stock) == (
        "size",
        False,
        True,
    )
    assert "jit" not in tvmreg.kinds(tvm="0.15")["llvm"].options
    assert refused(tvmreg.kinds, tvm="1.0")[0].code == "unknown-release"


def test_a_target_knows_its_cpu_and_its_origins():
    target = tvmreg.target("nvidia/nvidia-a100 -libs=cudnn")
    sources = [target.origins[name].source for name in ("arch", "libs", "max_num_threads")]
    assert (sources, target.cpu) == (["tag", "user", "default"], None)
    assert target.origins["arch"].name == "nvidia/nvidia-a100"
    assert "crc" in tvmreg.target(PI).cpu.features
    assert registry_with(npu().def_option("mcpu", int, 1)).target("npu").cpu is None


def test_a_rule_sees_llvm_and_what_was_reported():
    def late(context):
        if not context.reported("unknown-cpu"):
            context.note(context.llvm.triple(context.get("mtriple")).system, path=("a.b", 0))

    registry = registry_with(checks=[CheckDef("late", late, kinds=["llvm"])])
    (finding,) = registry.check(PI)
    assert (finding.message, finding.steps) == ("linux", ("a.b", 0))
    assert summary(registry.check({**PI, "mcpu": "x"})) == [("error", "unknown-cpu", "mcpu")]


def test_a_hint_may_depend_on_the_value():
    hints = [
        HintDef("memory", lambda value: f"Write size={value}.", kind="npu"),
        HintDef("size", lambda value: {"big": "Write 8.", "none": None}[value], kind="npu"),
    ]
    registry = registry_with(npu().def_option("size", int, doc="Size."), hints=hints)
    written = ["memory=4", "size=big", "size=none", "size=crash"]
    hints = [registry.check(f"npu -{option}")[0].hint for option in written]
    assert hints == ["Write size=4.", "Write 8.", "Size.", "Size."]
    with pytest.raises(ValueError, match="only a hint with a kind"):
        HintDef("npu", lambda value: "")


@pytest.mark.parametrize(
    ("function", "code"),
    [
        (lambda target, flags: int("x"), "not-expressible"),
        (lambda target, flags: "-g", "plugin-error"),
        (lambda target: [], "plugin-error"),
    ],
)
def test_a_toolchains_extension_fails_only_for_its_users(function, code):
    registry = registry_with(
        toolchains=[ToolchainDef("nvcc", function, extends=True, options="model")]
    )
    assert refused(registry.flags, {**A100, "model": "m"}, "nvcc")[0].code == code
    assert registry.flags(A100, "nvcc") == tvmreg.flags(A100, "nvcc")


def test_a_toolchains_extension_is_declared_as_one():
    with pytest.raises(ValueError, match="extends=True"):
        ToolchainDef("nvcc", list, options=["code"])
    with pytest.raises(AssertionError, match="the toolchain nvc, which nobody owns"):
        check_plugin(plugin(toolchains=[ToolchainDef("nvc", list, extends=True)]))


def test_wording():
    names = ["cortex-a76", "skylake"]
    assert wording.did_you_mean("skylaek", names) == 'Did you mean "skylake"?'
    assert (wording.nearest("a76", names), wording.did_you_mean("", names)) == (names[:1], "")
    assert wording.only_match("Cortex_A76", names) == "cortex-a76"
    assert (wording.typo_of("skylak", names), wording.typo_of("sky", names)) == ("skylake", None)
    assert [wording.series("abc"[:n], "and") for n in range(4)] == [
        "",
        "a",
        "a and b",
        "a, b and c",
    ]
    assert wording.show(["\x1b", None]) == '["\\u001b", null]'
