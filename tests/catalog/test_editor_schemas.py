"""The schemas take what tvmreg takes without a finding, and outside tools take the schemas."""

import copy
import json
import random
import shutil

import jsonschema
import pytest
import referencing

import tvmreg
from tvmreg.base.releases import NEWEST

from helpers import A100, ROOT, committed, npu, python, registry_with, run, run_json, succeeded
from random_targets import KINDS, random_target

# Values to try in every place. tvmreg itself decides which of them are fine there.
FORMS = [
    *(None, True, False, 0, 1, 2, 1024, 1.0, [], {}, "", "c", " c ", "c\t-model=x", "x"),
    *('\ufeff{"kind": "c"}', {"kind": "c"}, ["c"], "crt", "cpp ", "aot", "graph -link-params=0"),
    *("4 KiB", "4kib", " 0.5  MIB ", "64b", "0.19.0", "v0.19", " 0.19.dev0", "unset-triple"),
    *("default", "DEFAULT", " Default", {"c": "8 b"}, {"x": 1}, {"system-lib": 1}),
    *("() -> Object", {"kind": "func", "params": [], "ret": {"kind": "object"}}),
]
OLD_KEYS = ["system-lib", "link_params", "unpacked-api", "runtime", "executor", "interface-api"]
BUILD = {
    "tvm": "0.19",
    "ignore": [],
    "target": {"kind": "c", "host": "c"},
    "host": None,
    "runtime": {"name": "crt", "system-lib": True},
    "executor": {"name": "aot", "link-params": True, "workspace-byte-alignment": 16},
    "attrs": {"system_lib_prefix": "a"},
    "functions": {
        "f": {"calling_conv": 0, "tir.noalias": True, "target": "c", "signature": "() -> Object"}
    },
    "workspace_memory_pools": [
        {
            "pool_name": "sram",
            "targets": ["c"],
            "size_hint_bytes": 1024,
            "is_internal": False,
            "target_burst_bytes": {"c": 8},
            "constant_info_array": [],
        }
    ],
}


def variations(value):
    """Copies that have one of the forms in one place."""
    yield from FORMS
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for changed in variations(value[key]):
                whole = copy.copy(value)
                whole[key] = changed
                yield whole


def refusals(validator, configs):
    errors = (error for config in configs for error in validator.iter_errors(config))
    return [f"{error.json_path}: {error.message}" for error in errors]


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_in_every_form_that_draws_no_finding(kind):
    base = {"kind": kind, "devices": ["c"]} if kind == "composite" else {"kind": kind}
    keys = [*KINDS[kind].shape(NEWEST).options.keys() - {"from_device"}, *OLD_KEYS, "feature"]
    specs = [{**base, key: form} for key in keys for form in FORMS]
    quiet = [spec for spec in specs if not tvmreg.check(spec, checks=False)]
    assert len(quiet) > 50
    assert refusals(committed(f"targets/{kind}"), quiet) == []
    assert refusals(committed("target"), quiet[::3]) == []


def test_generated_targets_that_draw_no_finding():
    rng = random.Random(2)
    specs = [*FORMS, *(random_target(rng) for _ in range(150))]
    specs += variations({"tag": "nvidia/jetson-orin-nano", "host": {"num-cores": 2}})
    quiet = [spec for spec in specs if not tvmreg.check(spec, checks=False)]
    assert len(quiet) > 100
    assert refusals(committed("target"), quiet) == []
    assert refusals(committed("build"), ({"builds": {"a": {"target": s}}} for s in quiet)) == []


def test_build_files_that_draw_no_finding(folder):
    def is_quiet(file):
        (folder / "a.json").write_text(json.dumps(file))
        try:
            builds = tvmreg.load("a.json", checks=False)
        except tvmreg.ConfigError:
            return False
        return list(builds) == ["a"] and not builds["a"].findings

    files = [{"builds": {"a": build}} for build in variations(BUILD) if isinstance(build, dict)]
    for form in FORMS:
        for key in OLD_KEYS:
            build = {"tvm": "0.19", "target": {"kind": "c", key: form}}
            files.append({"builds": {"a": build}})
        for key in ("runtime", "executor", "host"):
            files.append({"builds": {"a": {"target": "c", key: form}}})
    quiet = list(filter(is_quiet, files))
    assert len(quiet) > 100
    for release in ("0.19.0", "v0.19", None):
        quiet.append({"tvm": release, "ignore": "unset-triple", "builds": {"a": {"target": "c"}}})
        assert is_quiet(quiet[-1])
    assert refusals(committed("build"), quiet) == []


@pytest.mark.parametrize("written", [{"mode": " Fast_Path"}, {"bank": "1 kib"}, {"on": [0, True]}])
def test_a_plugins_options_in_other_forms(written):
    kind = npu().def_option("mode", int, choices={"fast-path": 1, "a+b": 2})
    kind.def_option("bank", int, unit="bytes", choices=[1024]).def_option("on", list[bool])
    registry = registry_with(kind)
    validator = jsonschema.Draft7Validator(registry.catalog.kinds["npu"].shape(NEWEST).schema({}))
    assert registry.check({"kind": "npu", **written}) == []
    assert validator.is_valid({"kind": "npu", **written})
    assert not validator.is_valid({"kind": "npu", **dict.fromkeys(written, "aab")})


@pytest.mark.parametrize("name", ["build", "target", "cuda", "composite"])
def test_one_schema_stands_alone(folder, name):
    schema = run_json("schema", name)
    assert run("schema", name, "--out", ".").exit_code == 0
    assert [json.loads(path.read_text()) for path in folder.rglob("*.json")] == [schema]
    validator = jsonschema.Draft7Validator(schema, registry=referencing.Registry())
    for host, is_good in (("c", True), ({"kind": "cdua"}, False)):
        target = {"kind": "composite" if name == "composite" else "cuda", "host": host}
        config = {"builds": {"a": {"target": target}}} if name == "build" else target
        assert validator.is_valid(config) == is_good


def test_the_folder_holds_the_definitions_of_targets_once():
    paths = (ROOT / "schemas").glob("*/*.json")
    assert [path.name for path in paths if "definitions" in json.loads(path.read_text())] == []


def offline(module, *arguments):
    """Run a tool, which fails if it tries to reach any host."""
    script = f"""
import runpy, sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        sys.exit("it went online")
sys.addaudithook(refuse)
runpy.run_module({module!r}, run_name="__main__", alter_sys=True)
"""
    return python("-c", script, *arguments)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["build", "target", "targets/cuda"])
def test_check_jsonschema_takes_them(folder, name):
    shutil.copytree(ROOT / "schemas", "elsewhere/schemas")
    for file, value in (("good.json", 1), ("bad.json", "much")):
        target = {**A100, "host": {"kind": "llvm", "fast-math": value}}
        config = {"builds": {"a": {"target": target}}} if name == "build" else target
        (folder / file).write_text(json.dumps(config))
    command = ["check_jsonschema", "--schemafile", f"elsewhere/schemas/{name}.json"]
    succeeded(offline(*command, "good.json"))
    result = offline(*command, "bad.json")
    assert (result.returncode, "fast-math" in result.stdout) == (1, True)


@pytest.mark.heavy
def test_validate_pyproject_takes_the_build_schema(folder):
    command = ["validate_pyproject", f"--tool=tvmreg={ROOT}/schemas/build.json", "pyproject.toml"]
    text = '[tool.tvmreg]\nignore = "cycle"\nbuilds.a.target = {kind = "llvm", fast-math = 1}'
    (folder / "pyproject.toml").write_text(text)
    succeeded(offline(*command))
    (folder / "pyproject.toml").write_text(text.replace("= 1", '= "much"'))
    result = offline(*command)
    assert (result.returncode, "fast-math" in result.stdout + result.stderr) == (1, True)
