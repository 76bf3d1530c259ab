"""`tvmreg build` as a process: what it skips, what it keeps, and how it fails."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tvmreg

import models
from helpers import ROOT, process, python, run, succeeded
from models import X86, build, errors_of, statuses

# A pipeline that does to TVM what a bug in it would.
TROUBLE = """
import os, time, tvm
def trouble(mod):
    print("all the details", flush=True)
    open("started", "w").write(str(os.getpid()))
    {}
tvm.relax.register_pipeline("trouble")(lambda: trouble)
"""


def in_trouble(folder, statement):
    (folder / "m.py").write_text(models.script() + TROUBLE.format(statement))
    models.write_builds(folder, bad={"target": X86, "pipeline": "trouble"}, good=X86)


def test_an_unchanged_build_needs_no_tvm_and_is_not_written(project):
    build("m.onnx")
    before = os.stat("dist/cpu.so")
    result = python("-X", "importtime", "-m", "tvmreg", "build", "m.onnx")
    assert result.stdout.split() == ["unchanged", "dist/cpu.so"]
    assert not re.search(r"\| +(tvm|onnx|numpy)$", result.stderr, re.M)
    after = os.stat("dist/cpu.so")
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_each_change_rebuilds(project):
    external = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    models.write_onnx("m.onnx", **external)
    build("m.onnx")
    (project / "w.bin").write_bytes((project / "w.bin").read_bytes()[::-1])
    assert statuses(build("m.onnx")) == {"cpu": "built"}
    assert statuses(build("m.onnx", "--shape", "x=2,16")) == {"cpu": "built"}
    models.write_builds(project, cpu={"target": X86, "link": {"flags": ["-s"]}})
    assert statuses(build("m.onnx", "--shape", "x=2,16")) == {"cpu": "built"}


def test_a_change_in_what_a_script_imports_rebuilds(project):
    (project / "m.py").write_text("from inner import Model\ndef make(): return Model")
    for operator, status in (("add", "built"), ("add", "unchanged"), ("multiply", "built")):
        (project / "inner.py").write_text(models.script(operator))
        assert statuses(build("m.py:make")) == {"cpu": status}


def test_runs_at_once_and_in_other_folders_give_the_same_bytes(tvm, project):
    (project / "m.json").write_text(tvm.ir.save_json(models.small(tvm)))
    (project / "else where").mkdir()
    arguments = [project / "m.json", "-f", project / "tvmreg.toml"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda cwd: build(*arguments, cwd=cwd), [".", ".", "else where"]))
    assert os.listdir("dist") == ["cpu.so"]
    assert (project / "dist/cpu.so").read_bytes() == (
        project / "else where/dist/cpu.so"
    ).read_bytes()


def test_a_crash_costs_only_its_build_and_keeps_the_previous_file(project):
    models.write_builds(project, bad=X86)
    build("m.onnx")
    before = (project / "dist/bad.so").read_bytes()
    in_trouble(project, "os.abort()")
    with open("tvmreg.toml", "a") as file:
        file.write('[builds.typo]\ntarget = "lvvm"\n[builds.heir]\nextends = "typo"\n')
    rows = build("m.py")
    assert statuses(rows) == {"bad": "failed", "good": "built", "typo": "failed", "heir": "failed"}
    assert [errors_of(rows[name])[0][0] for name in ("bad", "heir")] == [
        "compile-failed",
        "unknown-kind",
    ]
    assert (project / "dist/bad.so").read_bytes() == before
    assert "bad: all the details" in python("-m", "tvmreg", "build", "m.py", "-v").stderr


def test_a_hung_build_ends_at_the_time_limit(project):
    in_trouble(project, "time.sleep(600)")
    rows = build("m.py", "--build", "bad", env={"TVMREG_TIME_LIMIT": 2})
    assert "TVMREG_TIME_LIMIT" in errors_of(rows["bad"])[0][1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_being_stopped_leaves_no_file_and_no_process(project, number):
    in_trouble(project, "time.sleep(600)")
    (project / "tmp").mkdir()
    child = subprocess.Popen(
        [sys.executable, "-m", "tvmreg", "build", "m.py", "--build", "bad"],
        env={**os.environ, "TMPDIR": str(project / "tmp")},
        preexec_fn=lambda: number == signal.SIGKILL or signal.signal(number, signal.SIG_DFL),
    )
    started = project / "started"
    while child.poll() is None and not (started.exists() and started.read_text()):
        time.sleep(0.05)
    child.send_signal(number)
    status = child.wait(60)
    if number != signal.SIGKILL:
        assert (status, os.listdir("tmp")) == (130, [])
    assert not os.path.exists("dist")
    for _ in range(600):
        if not process("cat", f"/proc/{started.read_text()}/cmdline").stdout:
            return
        time.sleep(0.05)
    pytest.fail("the worker lives on")


def test_a_full_disk_keeps_the_previous_file(project):
    build("m.onnx")
    before = (project / "dist/cpu.so").read_bytes()
    models.write_onnx("m.onnx", seed=1)
    rows = build(
        "m.onnx", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000,) * 2)
    )
    assert statuses(rows) == {"cpu": "failed"}
    assert (os.listdir("dist"), (project / "dist/cpu.so").read_bytes()) == (["cpu.so"], before)


def test_a_foreign_file_is_replaced_only_by_force(project):
    (project / "dist").mkdir()
    (project / "mine").write_text("mine")
    (project / "dist/cpu.so").symlink_to("../mine")
    assert errors_of(build("m.onnx")["cpu"])[0][0] == "foreign-file"
    assert statuses(build("m.onnx", "--force")) == {"cpu": "built"}
    assert (project / "mine").read_text() == "mine"
    (project / "dist/cpu.so").write_text("mine")
    assert errors_of(build("m.onnx")["cpu"])[0][0] == "foreign-file"


def test_a_name_cannot_leave_the_folder(project):
    names = ["../up", "/root", "a/b", "..", "a\\b", "line\nbreak", "x" * 300]
    models.write_builds(project, **dict.fromkeys([*names, "-o $(x) é"], X86))
    rows = build("m.onnx")
    assert {errors_of(rows[name])[0][0] for name in names} == {"bad-build-name"}
    assert os.listdir("dist") == ["-o $(x) é.so"]


@pytest.mark.parametrize(
    ("name", "content", "more", "code", "said"),
    [
        ("cut.onnx", "version https://git-lfs", [], "bad-model", "ONNX cannot read"),
        ("m.json", "{}", [], "bad-model", "cannot read"),
        ("m.py", "x = 1\n1 / 0", [], "bad-model", "ZeroDivisionError"),
        ("m.py", "import os; os.abort()", [], "bad-model", "crashed"),
        ("m.onnx", None, ["--shape", "y=1,16"], "bad-shape", 'no input "y"'),
        ("m.onnx", None, ["--shape", "x=1,17"], "bad-shape", "does not fit"),
        ("odd.onnx", None, [], "unsupported-operator", "Frobnicate"),
    ],
)
def test_a_bad_model_is_named(project, name, content, more, code, said):
    models.write_onnx("odd.onnx", operator="Frobnicate")
    if content:
        (project / name).write_text(content)
    (finding,) = build(name, *more)["cpu"]["findings"]
    assert (finding["code"], finding["file"], said in finding["message"]) == (code, name, True)


def test_open_dimensions_that_tvm_cannot_match_are_named(tvm, folder):
    relax, builder = tvm.relax, tvm.relax.BlockBuilder()
    a, b = (relax.Var(n, relax.TensorType((tvm.tirx.Var(n, "int64"), 4), "float32")) for n in "nm")
    with builder.function("main", [a, b]):
        builder.emit_func_output(builder.emit(relax.op.add(a, b)))
    with pytest.raises(tvmreg.ConfigError, match=r"(?s)add on \[n, 4\] and \[m, 4\].*one name"):
        tvmreg.build_config(X86).compile(builder.get(), "a.so")


def test_a_drifted_lock_stops_a_locked_build(project):
    assert "lock-drift" in run("build", "m.onnx", "--locked").stderr
    run("lock")
    before = os.stat("tvmreg.lock").st_ino
    run("lock")
    assert os.stat("tvmreg.lock").st_ino == before
    assert statuses(build("m.onnx", "--locked")) == {"cpu": "built"}
    models.write_builds(project, cpu={**X86, "mcpu": "znver3"})
    result = run("build", "m.onnx", "--locked")
    assert (result.exit_code, "znver3" in result.stderr) == (1, True)


def test_an_old_lock_is_built_as_it_is_with_a_warning(project):
    lock = ROOT / "tests/release/0.1.0/tvmreg.lock"
    entries = json.loads(lock.read_text())["builds"]
    name = next(name for name in entries if "eabihf" in json.dumps(entries[name]["config"]["host"]))
    row = build("m.onnx", "-f", lock, "--build", name)[name]
    assert ("warning", "short-triple") in [(f["severity"], f["code"]) for f in row["findings"]]
    assert tvmreg.artifact(row["path"]).build.fingerprint == entries[name]["fingerprint"]


@pytest.mark.parametrize("language", ["make", "cmake"])
def test_the_manuals_recipe_rebuilds_only_after_a_change(project, tool, language):
    page = (ROOT / "docs/building.md").read_text()
    (recipe,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", page)
    models.write_builds(project, pi=X86)
    env = {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    if language == "make":
        (project / "Makefile").write_text(recipe)
        command, result = [tool("make")], project / "pi.tar.gz"
    else:
        head = "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\n"
        (project / "CMakeLists.txt").write_text(head + recipe)
        succeeded(process(tool("cmake"), "-B", "out", env=env))
        command, result = ["cmake", "--build", "out"], project / "out/dist/pi.so"
    times = []
    for seed in (0, 0, 1):
        models.write_onnx("model.onnx", seed)
        succeeded(process(*command, env=env))
        times.append(result.stat().st_mtime_ns)
    assert times[0] == times[1] < times[2]


def test_a_change_in_the_models_own_pipeline_rebuilds(project):
    for statement in ("return mod", "1 / 0"):
        in_trouble(project, statement)
        status = statuses(build("m.py", "--build", "bad"))["bad"]
    assert status == "failed"


def test_verbose_shows_what_the_model_prints(project):
    (project / "m.py").write_text("print('fetch the weights first'); raise SystemExit(1)")
    assert "fetch the weights" in python("-m", "tvmreg", "build", "m.py", "-v").stderr


def test_json_is_printed_even_if_no_build_starts(folder):
    result = run("build", "absent.onnx", "--json")
    assert (result.exit_code, json.loads(result.stdout)["findings"][0]["code"]) == (
        1,
        "unreadable-file",
    )


def test_a_pipeline_of_the_models_own_runs_whatever_its_name(project):
    trouble = TROUBLE.format("return mod").replace('"trouble"', '"default_mine"')
    (project / "m.py").write_text(models.script() + trouble)
    models.write_builds(project, cpu={"target": X86, "pipeline": "default_mine"})
    assert statuses(build("m.py")) == {"cpu": "built"}
    assert (project / "started").exists()
