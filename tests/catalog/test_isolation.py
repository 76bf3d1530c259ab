"""Installed plugins in real processes: a bad one costs only itself."""

import functools
import json
import shutil

import pytest

import tvmreg

from helpers import plugin, succeeded


def kind(name):
    return f"""
@hookimpl
def tvmreg_target_kinds():
    yield TargetKindDef("{name}").set_default_device_type(12).set_lowering(lambda config: "c")
"""


def hook(body, name="tvmreg_tags()", decorator="@hookimpl"):
    return f"{decorator}\ndef {name}:\n    {body}\n"


def listed(site, what, **env):
    return {row["name"]: row for row in json.loads(succeeded(site.run(what, "--json", **env)))}


FAULTS = {
    "import raises": ("raise RuntimeError('no driver')", "RuntimeError: no driver"),
    "import exits": ("sys.exit(0)", "SystemExit"),
    "syntax error": ("def (", "SyntaxError"),
    "missing dependency": ("import no_such_sdk", "no_such_sdk"),
    "hook raises": (hook("raise KeyError('gone')"), "gone"),
    "hook exits": (hook("sys.exit(3)"), "SystemExit: 3"),
    "generator raises": (hook("yield TagDef('bad/one', 'c'); 1 / 0"), "ZeroDivisionError"),
    "returns a number": (hook("return 3"), "must yield TagDef"),
    "yields another sort": (hook("yield RuntimeDef('x')"), "RuntimeDef"),
    "misspelt hook": (hook("return []", "tvmreg_tag()"), 'Did you mean "tvmreg_tags"'),
    "unknown argument": (hook("return []", "tvmreg_tags(registry)"), "registry"),
    "missing decorator": (hook("return []", decorator=""), "decorator"),
    "claims a kind": (hook("yield TagDef('cuda', 'c')"), "built-in kind"),
    "claims a tag": (hook("yield TagDef('arm/pynq', 'c')"), "built-in tag"),
    "claims a runtime": (hook("yield RuntimeDef('crt')", "tvmreg_runtimes()"), "extends=True"),
    "claims a code": (hook("yield CheckDef('cycle', print)", "tvmreg_checks()"), "built in"),
}


@pytest.mark.parametrize(("source", "said"), FAULTS.values(), ids=FAULTS)
@pytest.mark.slow
def test_a_fault_costs_all_of_that_plugin_and_nothing_else(site, source, said):
    site.install("bad", kind("bad_npu") + source)
    site.install("good", kind("good_npu"))
    plugins = listed(site, "list-plugins")
    assert (plugins["bad"]["status"], plugins["good"]["status"]) == ("failed", "ok")
    assert said in plugins["bad"]["error"]
    kinds = listed(site, "list-targets")
    assert ("bad_npu" in kinds, kinds["good_npu"]["plugin"]) == (False, "good")


def test_a_failure_is_mentioned_only_where_it_may_be_the_cause(site):
    site.install("bad", "import no_such_sdk")
    assert site.run("resolve", "c").stderr == ""
    assert "no_such_sdk" not in site.run("resolve", "c", "-workspace-byte-alignment=0").stderr
    for spec in ("bad_npu", "bad/board", "c -bad_option=1"):
        result = site.run("resolve", spec)
        assert "The plugin bad may have it" in result.stderr
        assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    for arguments in (["--debug", "list-plugins"], ["resolve", "c", "--debug"]):
        assert "import no_such_sdk" in site.run(*arguments).stderr


def test_debug_shows_where_a_canonicalizer_crashed(site):
    site.install(
        "bad", kind("npu").replace("set_lowering", "set_canonicalizer").replace('"c"', "{}[1]")
    )
    assert "Traceback" not in site.run("resolve", "npu").stderr
    assert 'bad.py", line' in site.run("resolve", "npu", "--debug").stderr


def test_broken_metadata_elsewhere_costs_nothing(site):
    site.install("good", kind("good_npu"))
    site.install("garbled", "", "[console_scripts]\nnot an entry point\n")
    (site.install("binary", "") / "entry_points.txt").write_bytes(b"\xff\xfe[tvmreg]")
    (site.install("nameless", kind("nameless_npu")) / "METADATA").unlink()
    site.install("own-garbage", "", "[tvmreg]\nnot an entry point\n")
    assert {"good_npu", "nameless_npu"} <= listed(site, "list-targets").keys()
    plugins = listed(site, "list-plugins")
    assert ("garbled" in plugins, plugins["own-garbage"]["status"]) == (False, "failed")


def test_the_first_copy_on_the_path_wins(site, tmp_path):
    site.install("twice", kind("new_npu"), version="2.0")
    type(site)(tmp_path / "old").install("twice", kind("old_npu"))
    plugins = json.loads(
        site.run("list-plugins", "--json", PYTHONPATH=f"{site.path}:{site.path}/old").stdout
    )
    assert [(p["version"], p["status"]) for p in plugins if p["name"] == "twice"] == [("2.0", "ok")]


def test_prints_do_not_spoil_json(site):
    noise = "import atexit, os\nprint('a'); os.write(1, b'b'); atexit.register(print, 'c')\n"
    site.install("loud", noise + kind("npu").replace('"c"', "print('d') or 'c'"))
    result = site.run("resolve", "npu", "--lower")
    assert (json.loads(result.stdout)["kind"], set(result.stderr)) == ("c", set("abcd\n"))


def test_the_environment_chooses_plugins_before_import(site):
    site.install("one-npu", kind("one"))
    site.install("two", "print('imported')\n" + kind("two"))
    for env in (
        {"TVMREG_PLUGINS": "One_NPU"},
        {"TVMREG_PLUGINS": " ep_one_npu , other"},
        {"TVMREG_DISABLE_PLUGINS": "ep_two"},
        {"TVMREG_PLUGINS": "one-npu,two", "TVMREG_DISABLE_PLUGINS": "two"},
    ):
        plugins = listed(site, "list-plugins", **env)
        assert (plugins["one-npu"]["status"], plugins["two"]["status"]) == ("ok", "disabled")
        assert site.run("resolve", "one", **env).stderr == ""
    assert "one" not in listed(site, "list-targets", TVMREG_PLUGINS="")


def test_plugins_come_in_the_order_of_their_names(site):
    for name in ("b-npu", "A-npu", "c-npu"):
        site.install(name, kind(name))
    names = [name for name, row in listed(site, "list-plugins").items() if row["status"] == "ok"]
    assert names == ["tvmreg", "A-npu", "b-npu", "c-npu"]


@pytest.mark.parametrize("first", ["", "import eager;"])
def test_a_plugin_may_use_tvmreg_while_it_loads(site, first):
    source = "BASE = tvmreg.target('c')\n" + hook("yield TagDef('a/b', tvmreg.target('c', BASE))")
    site.install("eager", source)
    script = f"{first}import tvmreg; print(tvmreg.target('a/b').host.kind.name)"
    assert succeeded(site.python("-c", script)) == "c\n"


@pytest.mark.parametrize(
    ("top", "script"),
    [
        ("", "import tvm"),
        ("import tvm\n", "import tvmreg; tvmreg.target('c'); import tvm"),
        ("import tvm\n", "import vendor, tvmreg, tvm; tvmreg.target('c')"),
    ],
)
def test_plain_tvm_gets_the_tags_of_plugins_that_opt_in(tvm, site, top, script):
    tags = hook("yield TagDef('vendor/board', 'npu'); yield TagDef('vendor/broken', 'nosuch')")
    entries = "[tvmreg]\nvendor = vendor\n[tvm.backends]\nvendor = tvmreg:register_tags\n"
    site.install("vendor", top + kind("npu") + tags, entries)
    site.install("shy", hook("yield TagDef('shy/board', 'c')"))
    script += "; print(tvm.target.Target('vendor/board').kind.name, len(tvm.target.list_tags()))"
    result = site.python("-c", script)
    assert succeeded(result) == "c 288\n"
    assert "vendor/broken" in result.stderr


def test_a_plugin_in_a_zip_file_is_found(site, tmp_path_factory):
    site.install("zipped", '@hookimpl\ndef tvmreg_tags():\n    yield TagDef("a/b", "c")')
    archive = shutil.make_archive(tmp_path_factory.mktemp("zip") / "site", "zip", site.path)
    # Without the installed plugins on the path, nothing else leads to importlib_metadata.
    script = f"""
import sys, tvmreg, fastjsonschema
before, sys.path[:] = sys.path[:], [p for p in sys.path if "site-packages" not in p]
assert len(tvmreg.Registry().plugins) == 1 and "importlib_metadata" not in sys.modules
sys.path[:] = [{archive!r}, *before]
print(tvmreg.target("a/b").kind.name)
"""
    assert site.python("-c", script, PYTHONPATH=None).stdout == "c\n"


def test_a_hook_that_pluggy_cannot_call_does_not_vanish():
    module = plugin(tags=[])
    module.tvmreg_hints = tvmreg.hookimpl(functools.partial(list))
    assert "must be a plain function" in tvmreg.Registry(plugins=[module]).plugins[1].error


@pytest.mark.parametrize("host", ["nonsense", {"kind": "llvm", "mcpu": 3}, "cuda", 7])
def test_a_repair_that_gives_an_invalid_host_names_its_plugin(host):
    def give_host(context):
        if not context.get("host"):
            context.repair({"host": host}, "it gets a host")

    check = tvmreg.CheckDef("acme-host", give_host, kinds=["vulkan"])
    target = tvmreg.Registry([plugin(checks=[check])]).target("vulkan")
    (finding,) = target.findings
    assert (target.host, finding.severity, finding.code) == (None, "warning", "plugin-error")
    assert "plugin acme: the check acme-host made an invalid repair (host" in finding.message
