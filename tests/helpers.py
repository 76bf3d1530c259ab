import importlib
import json
import os
import platform
import subprocess
import sys
import types
from pathlib import Path

import jsonschema
import pytest
import referencing
from click.testing import CliRunner

import tvmreg
from tvmreg.cli import cli

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
PI = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": "cortex-a72"}
A100 = {"kind": "cuda", "arch": "sm_80"}


def require_the_extra_build(*more):
    """Tests that build and load libraries skip without it, except in CI."""
    for name in ("onnx", "elftools", "ziglang", "tvm.relax", *more):
        if os.environ.get("CI"):
            importlib.import_module(name)
        pytest.importorskip(name, reason="needs pip install '.[build,dev]'")
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 machine")


@pytest.fixture(scope="session", name="tvm")
def tvm_with_the_extra_build(tvm):
    """A folder's conftest.py imports it, in place of the plain fixture."""
    require_the_extra_build()
    return tvm


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


def committed(name):
    """A validator for a file in schemas/, which may refer to target.json."""

    def read(file):
        return json.loads((ROOT / "schemas" / f"{file}.json").read_text())

    shared = referencing.Resource.from_contents(read("target"))
    registry = referencing.Registry().with_resource("../target.json", shared)
    return jsonschema.Draft7Validator(read(name), registry=registry)


def plugin(name="acme", **hooks):
    """A plugin module. `plugin(tags=[...])` has a hook tvmreg_tags that yields those."""
    module = types.ModuleType(name)
    for hook, definitions in hooks.items():
        setattr(module, f"tvmreg_{hook}", _yielding(definitions))
    return module


def _yielding(definitions):
    return tvmreg.hookimpl(lambda: definitions)


def npu(name="npu"):
    return tvmreg.TargetKindDef(name).set_default_device_type(tvmreg.DeviceType.EXT_DEV)


def registry_with(*kinds, **hooks):
    return tvmreg.Registry(plugins=[plugin(target_kinds=kinds, **hooks)])


def summary(findings):
    return [(finding.severity, finding.code, finding.path) for finding in findings]


def errors(findings):
    return [finding for finding in findings if finding.severity == "error"]


def refused(function, *args, **kwargs):
    """The errors that the call raises."""
    with pytest.raises(tvmreg.ConfigError) as caught:
        function(*args, **kwargs)
    return errors(caught.value.findings)


def run(*args, **kwargs):
    """The command line, in this process."""
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False, **kwargs)


def run_json(*args, **kwargs):
    result = run(*args, **kwargs)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def process(*args, env=None, **kwargs):
    """A real process. In `env`, None unsets a variable."""
    merged = {**os.environ, **(env or {})}
    env = {name: str(value) for name, value in merged.items() if value is not None}
    return subprocess.run(list(map(str, args)), capture_output=True, text=True, env=env, **kwargs)


def python(*args, **kwargs):
    return process(sys.executable, *args, **kwargs)


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def with_boards():
    """A registry with this repository's tvmreg-boards, whether or not that is installed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "plugins/tvmreg-boards")
        import tvmreg_boards
    return tvmreg.Registry(plugins=[tvmreg_boards])


def migrated(folder, source, name="a.py"):
    """The source after `migrate --write`, and the lines of what is left to do."""
    path = folder / name
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    result = run("migrate", name, "--write", "--json")
    left = [f["line"] for f in json.loads(result.stdout)["findings"] if f["severity"] == "error"]
    after = path.read_bytes()
    assert result.exit_code == bool(left)
    assert (run("migrate", name, "--write").stdout, path.read_bytes()) == ("", after)
    return after if isinstance(source, bytes) else after.decode(), left
