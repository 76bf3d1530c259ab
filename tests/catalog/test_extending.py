import pytest

import tvmreg
from tvmreg import CheckDef, ExecutorDef, Registry, RuntimeDef, TagDef, TargetKindDef
from tvmreg.resolving import descriptions

from helpers import A100, PI, npu, plugin, refused, registry_with, summary


def sort_code(config):
    return {**config, "code": sorted(config["code"]), "feature.fat": len(config["code"]) > 1}


def fatbin():
    kind = TargetKindDef("cuda").def_option("code", list[str], doc="What to embed.")
    return plugin("fatbin", target_kinds=[kind.set_target_canonicalizer(sort_code)])


def statuses(registry):
    return {record.name: record.status for record in registry.plugins[1:]}


def test_an_extension_acts_only_where_its_options_are_set():
    registry = Registry(plugins=[fatbin()])
    assert registry.target(A100).export() == tvmreg.target(A100).export()
    target = registry.target({**A100, "code": ["sm_90", "sm_80"]})
    assert (target.attrs["code"], target.features.fat) == (("sm_80", "sm_90"), True)


def test_an_extension_is_credited():
    entry = Registry(plugins=[fatbin()]).catalog.kinds["cuda"]
    assert descriptions.of_option(entry, entry.options["code"])["plugin"] == "fatbin"
    description = entry.shape(27).schema({})["properties"]["code"]["description"]
    assert description == "What to embed. Added by fatbin."


def test_an_extension_may_come_before_its_owner_and_runs_after_it():
    def trail(mark):
        return lambda config: {**config, "model": config.get("model", "") + mark}

    extension = TargetKindDef("npu").def_option("x", int).set_canonicalizer(trail("e"))
    owner = plugin("b", target_kinds=[npu().set_canonicalizer(trail("o"))])
    registry = Registry(plugins=[plugin("a", target_kinds=[extension]), owner])
    assert registry.target("npu -x=1").attrs["model"] == "oe"


def test_runtimes_and_executors_are_extended_on_request():
    registry = registry_with(
        runtimes=[RuntimeDef("crt", extends=True).def_option("stack", int)],
        executors=[ExecutorDef("vm", extends=True).def_option("trace", bool)],
    )
    assert registry.runtime("crt", {"stack": 4}, tvm="0.19").attrs == {"stack": 4}
    assert registry.executor("vm", {"trace": True}).attrs["exec-mode"] == "bytecode"


@pytest.mark.parametrize(
    ("extension", "said"),
    [
        (TargetKindDef("cuda").def_option("arch", str), "option arch from tvmreg"),
        (TargetKindDef("cuda").def_option("code", str), "option code from fatbin"),
        (TargetKindDef("cuda").def_option("x", str, renamed_from="arch"), "option arch"),
        (TargetKindDef("cuda").def_option("x", int, 1), "a default for x"),
        (TargetKindDef("cuda").def_option("x", int, required=True), "a required x"),
        (TargetKindDef("mine").set_default_keys(["x"]), "set_default_device_type"),
        (TargetKindDef("llvm").def_option("num_cores", int), "option num-cores"),
        (TargetKindDef("cuda").set_attr("is_external_codegen", True), "is_external_codegen"),
        (npu("cuda"), "built-in kind"),
        (npu("other"), "of that name already"),
    ],
)
def test_an_extension_that_overreaches_fails_alone_and_whole(extension, said):
    registry = Registry(plugins=[fatbin(), plugin("late", target_kinds=[npu("other"), extension])])
    assert statuses(registry) == {"fatbin": "ok", "late": "failed"}
    assert said in registry.plugins[2].error
    assert registry.check({**A100, "code": []}) == []
    assert refused(registry.target, "other")


@pytest.mark.parametrize(
    ("first", "second", "use"),
    [
        ({"target_kinds": [npu("x")]}, {"target_kinds": [npu("x")]}, "target"),
        ({"target_kinds": [npu("x")]}, {"tags": [TagDef("x", "c")]}, "target"),
        ({"tags": [TagDef("x", "c")]}, {"tags": [TagDef("x", "c")]}, "target"),
        ({"runtimes": [RuntimeDef("x")]}, {"runtimes": [RuntimeDef("x")]}, "runtime"),
        ({"executors": [ExecutorDef("x")]}, {"executors": [ExecutorDef("x")]}, "executor"),
    ],
)
def test_between_two_plugins_nobody_wins(first, second, use):
    one = plugin("one", **{"tags": [], **first})
    registry = Registry(plugins=[one, plugin("two", **second)])
    assert statuses(registry) == {"one": "ok", "two": "ok"}
    (error,) = refused(getattr(registry, use), "x")
    assert (error.code, "one and two" in error.message) == ("name-clash", True)


def test_a_failed_plugin_contests_nothing():
    rival = plugin("two", target_kinds=[npu(), TargetKindDef("cuda").def_option("arch", str)])
    assert Registry(plugins=[plugin(target_kinds=[npu()]), rival]).check("npu") == []


def test_an_extension_without_an_owner_waits():
    registry = registry_with(TargetKindDef("npu").def_option("x", int))
    assert statuses(registry) == {"acme": "ok"}
    assert "no plugin owns it" in refused(registry.target, "npu")[0].hint


def test_an_object_is_a_plugin_too():
    class Vendor:
        @tvmreg.hookimpl
        def tvmreg_target_kinds(self):
            return [npu()]

        @tvmreg.hookimpl(optionalhook=True)
        def tvmreg_of_a_later_version(self):
            raise AssertionError

    assert Registry(plugins=[Vendor()]).target("npu").kind.plugin == "Vendor"


def throw(error):
    def function(*_):
        raise error

    return function


@pytest.mark.parametrize(
    "canonicalizer",
    [
        throw(KeyError("x")),
        throw(SystemExit(0)),
        throw(tvmreg.ConfigError([])),
        lambda config: None,
        lambda config: {**config, "size": "8"},
        lambda config: {**config, "size": 0},
        lambda config: {**config, "unknown": 1},
        lambda config: {**config, "kind": "llvm"},
        lambda config: {"size": 1},
        lambda config: {**config, "feature.x": object()},
        lambda config: {**config, "feature.x": float("nan")},
    ],
)
def test_a_faulty_canonicalizer_is_named(canonicalizer):
    kind = npu().def_option("size", int, 1, minimum=1).set_canonicalizer(canonicalizer)
    (finding,) = registry_with(kind).check("npu")
    assert (finding.severity, "acme" in finding.message + finding.hint) == ("error", True)


def test_a_canonicalizer_that_changes_its_input_is_named_and_harms_nothing():
    def grow(config):
        config["lanes"].append(0)
        return config

    registry = registry_with(npu().def_option("lanes", list[int], [1]).set_canonicalizer(grow))
    for _ in range(2):
        target = registry.target("npu")
        assert target.attrs["lanes"] == (1, 0)
    assert summary(target.findings) == [("note", "plugin-changed-input", "")]
    assert "acme" in target.findings[0].message


def test_a_canonicalizer_refuses_with_a_value_error():
    registry = registry_with(npu().set_canonicalizer(throw(ValueError("too hot"))))
    (error,) = refused(registry.target, {**A100, "host": "npu"})
    assert (error.code, error.path, error.message) == ("refused-config", "host", "too hot")


def test_a_canonicalizer_may_give_a_host():
    registry = registry_with(npu().set_canonicalizer(lambda config: {"host": "c", **config}))
    assert registry.target("npu").host == tvmreg.target("c")


@pytest.mark.parametrize(
    "traits",
    [
        {"default_factory": throw(OSError())},
        {"default_factory": lambda: "text"},
        {"default_factory": lambda: 1, "validator": throw(TypeError())},
    ],
)
def test_a_faulty_trait_is_named(traits):
    (finding,) = registry_with(npu().def_option("x", int, **traits)).check("npu")
    assert (finding.code, finding.path, "acme" in finding.message) == ("plugin-error", "x", True)


def test_a_check_sees_what_the_user_wrote_and_repairs():
    seen = []

    def round_up(context):
        seen.append((context.origin("size"), context.origin("depth"), context.origin("model")))
        if context.get("size") % 2:
            context.repair({"size": context.get("size") + 1}, "rounded up")

    kind = npu().def_option("size", int).def_option("depth", int, 1)
    kind.set_canonicalizer(lambda config: {**config, "feature.half": config["size"] // 2})
    registry = registry_with(kind, checks=[CheckDef("odd-size", round_up, kinds=["npu"])])
    target = registry.target("npu -size=3")
    assert (target.features.half, summary(target.findings)) == (
        2,
        [("warning", "odd-size", "size")],
    )
    assert seen == [("user", "default", None), ("repair", "default", None)]
    assert registry.target("npu -size=3", ignore=["odd-size"]).attrs["size"] == 3


@pytest.mark.parametrize(
    "check",
    [
        throw(ValueError("x")),
        lambda context: context.repair({"nosuch": 1}, "x"),
        lambda context: context.repair({"model": "x"}, "x"),
    ],
)
def test_a_faulty_check_stops_only_those_who_use_its_plugin(check):
    registry = registry_with(npu(), checks=[CheckDef("mine", check)])
    (fault,) = refused(registry.target, "npu")
    assert "acme: the check mine" in fault.message
    assert registry.check("npu", ignore=["mine"]) == []
    other = registry.target(A100)
    assert summary(other.findings) == [("warning", "plugin-error", "")]
    assert other == tvmreg.target(A100)


def test_a_mistake_in_a_plugins_tag_names_both():
    registry = registry_with(tags=[TagDef("a/b", {"kind": "c", "mcup": "x", "model": 1})])
    assert ["tag a/b of acme" in f.hint for f in refused(registry.target, "a/b")] == [True, True]


def test_a_rule_with_options_runs_only_when_one_is_set():
    rule = tvmreg.CheckDef("seen", lambda context: context.note("seen"), options=["libs", "host"])
    registry = registry_with(checks=[rule])
    specs = ["c", "c -libs=cblas", "c -host=c"]
    assert [len(registry.check(spec)) for spec in specs] == [0, 1, 1]


@pytest.mark.parametrize("host", [PI, "raspberry-pi/4b-aarch64", tvmreg.target(PI)])
@pytest.mark.parametrize("canonicalizer", [None, lambda config: config])
def test_a_rule_may_repair_an_option_that_holds_targets(host, canonicalizer):
    def add_parts(context):
        if not context.get("host"):
            context.repair({"host": host, "helpers": [host]}, "added", note=True)

    kind = npu().def_option("helpers", list[tvmreg.Target])
    kind = kind.set_canonicalizer(canonicalizer) if canonicalizer else kind
    target = registry_with(kind, checks=[CheckDef("add-parts", add_parts, kinds="npu")]).target(
        "npu"
    )
    assert (target.host, target.attrs["helpers"]) == (tvmreg.target(host), (tvmreg.target(host),))
    assert summary(target.findings) == [("note", "add-parts", "host")]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda config: config.update(size=True), "size: expected a whole number"),
        (lambda config: config.update(size=-1), "size: "),
        (lambda config: config.update(other=1), "other: "),
        (lambda config: config.update(kind="c"), "kind: "),
        (lambda config: config["libs"].append(1), "libs[1]: expected text"),
        (lambda config: config.pop("size"), "size: "),
        (lambda config: config.pop("kind"), "kind: "),
    ],
)
def test_any_change_by_a_canonicalizer_is_judged(change, cause):
    def canonicalize(config):
        change(config)
        return config

    kind = npu().def_option("size", int, minimum=0, required=True).set_canonicalizer(canonicalize)
    findings = registry_with(kind).check({"kind": "npu", "size": 1, "libs": ["a"]})
    assert (findings[-1].code, cause in findings[-1].message) == ("plugin-error", True)
