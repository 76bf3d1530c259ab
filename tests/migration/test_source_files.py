import json

import pytest

from helpers import process, run, succeeded

SOURCE = 'Target("llvm -mcpu=skylake")'


def write(folder, name, text=SOURCE):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def git(*arguments):
    succeeded(process("git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments))


def outcome(*paths):
    """The files to rewrite, and the file and code of each finding."""
    printed = json.loads(run("migrate", *paths, "--json").stdout)
    return list(printed["diffs"]), [(f["file"], f["code"]) for f in printed["findings"]]


@pytest.mark.parametrize("rule", ["build/", "build/*", "build", "*"])
def test_a_named_folder_is_read_though_git_ignores_it(folder, rule):
    write(folder, "build/deep/a.py")
    write(folder, ".gitignore", rule)
    git("init")
    assert outcome("build") == outcome("build/deep") == (["build/deep/a.py"], [])


@pytest.mark.parametrize("is_added", [True, False])
def test_another_repository_is_read_only_if_it_is_named(folder, is_added):
    write(folder, "tvm/a.py")
    git("init")
    git("init", "tvm")
    git("-C", "tvm", "add", ".")
    git("-C", "tvm", "commit", "-m", "Start")
    if is_added:
        git("add", "tvm")
    assert outcome(".") == ([], [("tvm", "not-read")])
    assert "Places not read: 1." in run("migrate", ".").stderr
    assert outcome(".", "tvm") == (["tvm/a.py"], [])


def test_links_that_lead_outside_are_named(folder):
    write(folder, "outside/a.py")
    write(folder, "project/b.py")
    (folder / "project/folder").symlink_to("../outside")
    (folder / "project/file.py").symlink_to("../outside/a.py")
    (folder / "project/inside.py").symlink_to("b.py")
    skipped = [("project/file.py", "not-read"), ("project/folder", "not-read")]
    assert outcome("project") == (["project/b.py"], skipped)


@pytest.mark.parametrize(
    "name", ["run.sh", "CMakeLists.txt", "a.cmake", "Makefile", "a.yaml", "run"]
)
def test_scripts_and_build_files_in_a_folder_are_read(folder, name):
    write(folder, name, "#!/bin/sh\ntvmc compile --target=cmsis-nn,c a.tflite")
    assert outcome(".") == ([], [(name, "old-target")])


def test_a_script_in_utf_16_is_read(folder):
    (folder / "a.ps1").write_text('tvmc --target "llvm -mcpu=skylake"', "utf-16")
    assert outcome(".") == ([], [("a.ps1", "old-target")])


def test_tvmregs_build_files_may_keep_option_strings(folder):
    write(folder, "tvmreg.toml", '[builds.a]\ntarget = "llvm -mcpu=skylake"')
    assert outcome(".") == ([], [])
