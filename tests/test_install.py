"""Real installs into new environments, used from outside the checkout."""

import json
import os
import shutil
import sys
import venv

import pytest

import tvmreg

from helpers import ROOT, process, python, refused, run, succeeded

pytestmark = pytest.mark.heavy

ORIN = "nvidia/jetson-agx-orin-64gb"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree, as a clone would have it."""
    copy = tmp_path_factory.mktemp("source") / "tvmreg"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "all"]):
        succeeded(process("git", *command, cwd=copy))
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    succeeded(python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", source.parent, source))
    return next(source.parent.glob("*.whl"))


def runner(folder):
    def call(program, *args):
        env = {"TVMREG_PLUGINS": None, "PYTHONPATH": None}
        return succeeded(process(folder / "env/bin" / program, *args, cwd=folder, env=env))

    return call


def interpreter(version):
    if shutil.which("pyenv") and (prefix := process("pyenv", "prefix", version).stdout.strip()):
        return f"{prefix}/bin/python"
    found = python("-m", "uv", "python", "find", "--system", version).stdout.strip()
    return found or pytest.skip(f"Python {version} is not installed")


@pytest.mark.parametrize(("version", "origin"), [("3.10", "wheel"), ("3.13", "git")])
def test_it_runs_from_a_wheel_and_from_a_git_url(source, wheel, tmp_path, version, origin):
    succeeded(process(interpreter(version), "-m", "venv", tmp_path / "env"))
    call = runner(tmp_path)
    call("pip", "install", wheel if origin == "wheel" else f"git+{source.as_uri()}")
    assert json.loads(call("tvmreg", "resolve", ORIN)) == tvmreg.target(ORIN).export()
    (tmp_path / "tvmreg.toml").write_text(f'[builds.a]\ntarget = "{ORIN}"')
    (tmp_path / "a.yaml").write_text("kind: cuda\narch: sm_80")
    assert call("tvmreg", "validate", "--strict", "tvmreg.toml", "a.yaml") == ""
    script = "import importlib.resources as r; print((r.files('tvmreg') / 'py.typed').is_file())"
    assert call("python", "-c", script) == "True\n"


def test_plugins_come_and_go_with_pip(source, wheel, tmp_path):
    venv.create(tmp_path / "env", with_pip=True, symlinks=os.name == "posix")
    call = runner(tmp_path)

    def kinds(*options):
        listed = json.loads(call("tvmreg", "list-targets", "--json", *options))
        return {row["name"]: row["plugin"] for row in listed}

    call("pip", "install", wheel, source / "plugins/tvmreg-byoc")
    call("tvmreg", "new-plugin", "tvmreg-acme-npu")
    call("pip", "install", "./tvmreg-acme-npu[test]")
    assert (kinds()["acme_npu"], kinds()["cutlass"]) == ("tvmreg-acme-npu", "tvmreg-byoc")
    assert set(kinds("--external-codegen").values()) == {"tvmreg-byoc"}
    assert "2 passed" in call("pytest", "tvmreg-acme-npu")
    call("pip", "uninstall", "--yes", "tvmreg-acme-npu")
    assert "acme_npu" not in kinds()


@pytest.mark.parametrize("name", ["../up", "9lives", "a b", "tvmreg", "tvmreg-cuda", "taken"])
def test_new_plugin_refuses_names_that_cannot_work(folder, name):
    (folder / "taken").mkdir()
    (folder / "taken/mine").touch()
    assert run("new-plugin", name).exit_code in (1, 2)
    assert [path.name for path in folder.rglob("*")] == ["taken", "mine"]


@pytest.mark.parametrize("path", sorted((ROOT / "plugins").iterdir()), ids=lambda path: path.name)
def test_a_name_of_an_absent_plugin_of_ours_says_where_it_is(path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(path), *sys.path])
    catalog = tvmreg.Registry(plugins=[__import__(path.name.replace("-", "_"))]).catalog
    names = [
        n
        for role in ("kind", "tag")
        for n, of in catalog.table(role).items()
        if of.plugin != "tvmreg"
    ]
    assert names
    for name in names:
        assert f"./plugins/{path.name}" in refused(tvmreg.target, name)[0].hint
