"""The defaults that a tag gives the other keys of its build."""

import json
import os

import pytest

import tvmreg
from tvmreg import ExecutorDef, TagDef
from tvmreg.testing import check_plugin

from helpers import (
    PI,
    ROOT,
    plugin,
    python,
    refused,
    registry_with,
    succeeded,
    summary,
    with_boards,
)

PICO = "raspberry-pi/pico"
OWN_POOL = {"pool_name": "scratch", "targets": ["llvm"], "size_hint_bytes": "64 KiB"}
boards = with_boards()


def pools(build):
    both = (*build.workspace_memory_pools, *build.constant_memory_pools)
    return {pool.pool_name: pool.size_hint_bytes // 1024 for pool in both}


def outline(build):
    return build.executor.name, build.runtime.name, pools(build), summary(build.findings)


AS_TAGGED = ("aot", "crt", {"sram": 264, "flash": 2048}, [])
WITH_VM = ("vm", "cpp", {}, [])


@pytest.fixture
def command(folder):
    """The real command, which finds tvmreg-boards whether or not that is installed."""
    info = folder / "site/tvmreg_boards-0.1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: tvmreg-boards\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text("[tvmreg]\nboards = tvmreg_boards\n")
    path = os.pathsep.join(map(str, [info.parent, ROOT, ROOT / "plugins/tvmreg-boards"]))
    env = {"PYTHONPATH": path, "TVMREG_PLUGINS": "tvmreg-boards"}
    return lambda *words: succeeded(python("-m", "tvmreg", *words, env=env))


@pytest.mark.parametrize(
    "target",
    [PICO, [PICO], f"{PICO} -num-cores=1", {"tag": PICO, "num-cores": 1}, boards.target(PICO)],
)
def test_a_target_that_starts_from_the_tag_gets_them(target):
    assert outline(boards.build_config({"target": target})) == AS_TAGGED


def test_a_host_gives_none():
    assert outline(boards.build_config({"target": "cuda -arch=sm_80", "host": PICO})) == WITH_VM


def test_another_executor_goes_without_the_tags_runtime_and_pools():
    assert outline(boards.build_config({"target": PICO, "executor": "vm"})) == WITH_VM


def test_another_standalone_executor_keeps_them():
    wrapper = ExecutorDef("mine").set_compiler(
        lambda job: job.compile_as("aot", job), standalone=True
    )
    tag = TagDef("a/b", PI, build={"runtime": "crt", "workspace_memory_pools": [OWN_POOL]})
    registry = registry_with(tags=[tag], executors=[wrapper])
    mine, vm = (registry.build_config({"target": "a/b", "executor": e}) for e in ("mine", "vm"))
    assert (outline(mine), outline(vm)) == (("mine", "crt", {"scratch": 64}, []), WITH_VM)


@pytest.mark.parametrize(
    ("own", "expected"), [([OWN_POOL], {"scratch": 64, "flash": 2048}), ([], {"flash": 2048})]
)
def test_the_users_pools_replace_those_of_their_sort(own, expected):
    assert pools(boards.build_config({"target": PICO, "workspace_memory_pools": own})) == expected


@pytest.mark.parametrize("key", ["constant-byte-alignment", "constant_byte_alignment"])
def test_the_users_options_join_the_tags(key):
    options = {"constant-byte-alignment": 8, "workspace-byte-alignment": 8}
    tag = TagDef("a/b", PI, build={"executor": {"name": "aot", **options}})
    build = registry_with(tags=[tag]).build_config({"target": "a/b", "executor": {key: 32}})
    assert [build.executor.attrs[name] for name in options] == [32, 8]


def test_the_nearest_tag_wins():
    chip = TagDef(
        "a/chip", PI, build={"pipeline": "zero", "link": {"glibc": "2.28", "flags": ["-s"]}}
    )
    board = TagDef("a/board", {"tag": "a/chip"}, build={"link": {"glibc": "2.31"}})
    build = registry_with(tags=[chip, board]).build_config("a/board")
    assert (build.pipeline, dict(build.link)) == ("zero", {"glibc": "2.31", "flags": ("-s",)})


FILE = f"""
[builds]
pico.target = "{PICO}"
small = {{ extends = "pico", target = {{ num-cores = 1 }} }}
pi = {{ extends = "pico", target = "raspberry-pi/5" }}
interpreted.executor = "vm"
vm = {{ extends = "interpreted", target = "{PICO}" }}
aligned = {{ extends = "pico", executor = {{ workspace-byte-alignment = 8 }} }}
"""


def test_they_are_not_inherited_and_yield_to_what_is(folder):
    (folder / "tvmreg.toml").write_text(FILE)
    found = {name: outline(build) for name, build in boards.load().items()}
    tagged = dict.fromkeys(["pico", "small", "aligned"], AS_TAGGED)
    assert found == {**tagged, "pi": WITH_VM, "vm": WITH_VM}


def test_a_lock_holds_them_without_the_plugin(command, folder):
    (folder / "tvmreg.toml").write_text(FILE)
    command("lock")
    command("lock", "--check")
    written = {name: build.export() for name, build in boards.load().items()}
    for registry in (boards, tvmreg.Registry(plugins=[])):
        assert {name: b.export() for name, b in registry.load("tvmreg.lock").items()} == written


def explained(command, *words):
    rows = json.loads(command("explain", *words, "--json"))
    return {row["path"]: (row["value"], row["origin"], row["by"]) for row in rows}


def test_explain_says_where_each_came_from(command, folder):
    rows = explained(command, PICO)
    assert rows["build.executor.name"] == ("aot", "tag", PICO)
    assert rows["build.constant_memory_pools[0].size_hint_bytes"] == (2 * 2**20, "tag", PICO)
    (folder / "tvmreg.toml").write_text(FILE)
    rows = explained(command, "-f", "tvmreg.toml", "--build", "aligned")
    assert rows["build.executor.name"] == ("aot", "tag", PICO)
    assert rows["build.executor.workspace-byte-alignment"] == (8, "user", "")


def test_describe_shows_them(command):
    assert json.loads(command("describe", PICO, "--json"))["build"]["executor"] == "aot"


def test_a_release_with_tvms_own_aot_takes_them():
    assert outline(boards.build_config({"target": PICO, "tvm": "0.19"})) == AS_TAGGED


def test_a_release_without_aot_names_the_tag_and_takes_vm(command):
    found = refused(boards.build_config, {"target": PICO, "tvm": "0.25"})
    assert {(f.code, PICO in f.hint) for f in found} == {("not-in-release", True)}
    assert (
        outline(boards.build_config({"target": PICO, "tvm": "0.25", "executor": "vm"})) == WITH_VM
    )
    assert explained(command, PICO, "--tvm", "0.25")["mcpu"] == ("cortex-m0plus", "tag", PICO)


@pytest.mark.parametrize(
    "build",
    [
        {"exector": "aot"},
        {"link": 3},
        {"link": {"linkr": "zig"}},
        {"executor": "nope"},
        {"executor": "aot -depth=2"},
        {"executor": "aot", "workspace_memory_pools": [{"pool_name": "sram"}]},
    ],
)
def test_bad_ones_are_blamed_on_the_plugin(build):
    acme = plugin(tags=[TagDef("a/b", PI, build=build)])
    (error,) = refused(tvmreg.Registry(plugins=[acme]).build_config, "a/b")
    assert "plugin acme" in str(error)
    assert "tag a/b" in str(error)
    with pytest.raises(AssertionError, match="the tag a/b makes no build"):
        check_plugin(acme)


def test_the_users_own_mistake_is_not_blamed_on_the_tag():
    (error,) = refused(boards.build_config, {"target": PICO, "executor": {"depth": 2}})
    assert (error.path, PICO in error.hint) == ("executor.depth", False)


@pytest.mark.parametrize("build", ["aot", {"target": "llvm"}, {"tvm": "0.19"}])
def test_a_tag_refuses_what_cannot_be_a_default(build):
    with pytest.raises(ValueError, match="tag a/b: build"):
        TagDef("a/b", PI, build=build)
