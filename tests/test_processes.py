"""Threads, worker processes, pipes, signals and full disks."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

import tvmreg

from databases import RECORDED, RECORDS, lines, write
from helpers import ROOT, python, succeeded

COMMAND = [sys.executable, "-m", "tvmreg"]
PATIENCE = 120  # Seconds. It only turns a hang into a failure.
EXAMPLE = {"PYTHONPATH": ROOT / "plugins/tvmreg-example-npu"}


def test_many_threads_make_first_use_of_the_registry_at_once(tmp_path):
    (tmp_path / "slow-1.dist-info").mkdir()
    (tmp_path / "slow-1.dist-info/METADATA").write_text("Name: slow\nVersion: 1\n")
    (tmp_path / "slow-1.dist-info/entry_points.txt").write_text("[tvmreg]\nslow = slow\n")
    (tmp_path / "slow.py").write_text("""
import time, tvmreg
calls = []
@tvmreg.hookimpl
def tvmreg_tags():
    calls.append(time.sleep(0.2))
    yield tvmreg.TagDef("slow/board", "arm/rasp4b")
""")
    script = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import tvmreg

def trace():
    from tvmreg.tuning import Trace
    return Trace.from_json([[["EnterPostproc", [], [], []]], []]).as_python()

FUNCTIONS = {"f": {"signature": "() -> Object"}}
JOBS = [
    lambda: tvmreg.target("slow/board").fingerprint,
    lambda: tvmreg.build_config({"target": "slow/board", "functions": FUNCTIONS}),
    lambda: tvmreg.load(sys.argv[1]),
    lambda: tvmreg.check({"kind": "cuda", "arch": 1.5}),
    lambda: tvmreg.flags("slow/board", "gcc"),
    trace,
]
barrier = threading.Barrier(36)
sys.setswitchinterval(1e-5)

def work(number):
    barrier.wait()
    print(end=".")
    return JOBS[number % 6]()

results = list(ThreadPoolExecutor(36).map(work, range(36)))
assert results == [job() for job in JOBS] * 6
print(len(sys.modules["slow"].calls))
"""
    env = {"PYTHONPATH": tmp_path, "TVMREG_PLUGINS": "slow"}
    printed = succeeded(python("-c", script, ROOT / "docs/example/tvmreg.toml", env=env))
    assert printed == "." * 36 + "1\n"


def test_values_and_errors_cross_to_spawned_workers_and_back(tmp_path):
    (tmp_path / "main.py").write_text("""
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
import tvmreg
from tvmreg.tuning import Trace

def echo(value):
    return value

def lowered(target):
    return target.lower()

if __name__ == "__main__":
    import tvmreg_example_npu
    registry = tvmreg.Registry(plugins=[tvmreg_example_npu])
    npu, builds = registry.target("example/npu-devkit"), tvmreg.load(sys.argv[1])
    trace = Trace.from_json([[["EnterPostproc", [], [], []]], []])
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        values = [npu, tvmreg.target("arm/rasp4b"), builds, registry.build_config(npu), trace]
        values.append(registry.plugins)
        back = list(pool.map(echo, values))
        assert back == values and back[1].findings == values[1].findings != ()
        assert pool.submit(lowered, npu).result() == npu.lower()
        assert pool.submit(tvmreg.target, "arm/rasp4b").result() == values[1]
        assert pool.submit(tvmreg.load, sys.argv[1]).result() == builds
        error = pool.submit(tvmreg.target, "llvm -mcpu=skylak").exception()
        assert type(error) is tvmreg.ConfigError
        assert error.findings == tvmreg.check("llvm -mcpu=skylak")
""")
    succeeded(python(tmp_path / "main.py", ROOT / "docs/example/tvmreg.toml", env=EXAMPLE))


PRINTING = [
    ["list-tags"],
    ["--help"],
    ["schema"],
    ["resolve", "c"],
    ["validate", ROOT / "tests/builds/bad/many.toml"],
    ["db", "show", RECORDED, "--json"],
]


@pytest.mark.parametrize("arguments", PRINTING, ids=lambda arguments: arguments[0])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_one_line(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")
    with open("/dev/full", "w") as full:
        result = subprocess.run([*COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"Error: No space left on device\n")


def test_a_closed_stream_is_no_crash():
    for closing, status in ((">&-", 1), ("2>&-", 0)):
        script = f'"$@" resolve llvm {closing}'
        result = subprocess.run(["sh", "-c", script, "sh", *COMMAND], capture_output=True)
        assert (result.returncode, b"Traceback" in result.stderr) == (status, False)
    assert json.loads(result.stdout)["kind"] == "llvm"
    result = subprocess.run(["sh", "-c", '"$@" resolve - <&-', "sh", *COMMAND], capture_output=True)
    assert b"error[unreadable-file]" in result.stderr


def interrupted(pipe, *arguments, env=None, how=signal.SIGINT, command=COMMAND):
    """Ctrl-C, once the command has opened a pipe that never ends."""
    os.mkfifo(pipe)
    command, env = [*command, *arguments], {**os.environ, **(env or {})}
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, env=env, text=True, preexec_fn=as_in_the_foreground
    )
    with process:
        try:
            with opened_once_read(pipe, process):
                process.send_signal(how)
                _, printed = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert (process.returncode, printed.strip()) == (130, "Interrupted.")


def as_in_the_foreground():
    """A shell's background job ignores SIGINT, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def opened_once_read(pipe, process):
    """A plain open would wait for ever if the process never opened its end."""
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            return os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "w")
        time.sleep(0.02)
    pytest.fail(f"the command never opened {pipe}; its status is {process.returncode}")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("out", ["out", "new/out", "empty"])
def test_ctrl_c_while_merging_leaves_nothing_behind(folder, how, out):
    os.mkdir("empty")
    (write(folder / "db", []) / RECORDS).unlink()
    interrupted(folder / "db" / RECORDS, "db", "merge", RECORDED, "db", "--out", out, how=how)
    assert (sorted(os.listdir()), os.listdir("empty")) == (["db", "empty"], [])


@pytest.mark.parametrize("start", ["module", "script"])
@pytest.mark.parametrize("stuck", ["pluggy", "click", "tvmreg.cli.verify"])
def test_ctrl_c_while_the_command_is_imported_is_quiet(folder, start, stuck):
    (folder / "sitecustomize.py").write_text(f"""
import sys
sys.addaudithook(lambda event, about: event == "open" and wait(str(about[0])))

def wait(path):
    if {stuck.replace(".", "/")!r} in path.replace("/__pycache__", ""):
        open("pipe").read()
""")
    (folder / "tvmreg").write_text("from tvmreg.cli import main\nmain()")
    command = COMMAND if start == "module" else [sys.executable, "tvmreg"]
    interrupted("pipe", "--help", env={"PYTHONPATH": "."}, command=command)


def test_other_programs_keep_their_own_ctrl_c(folder):
    (folder / "mine").mkdir()
    (folder / "mine/__init__.py").write_text("import tvmreg.cli")
    (folder / "mine/__main__.py").write_text(
        "import mine, signal\nassert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
    )
    for start in (["-m", "mine"], ["mine"], ["-c", "import mine.__main__"]):
        env = {"PYTHONPATH": "."}
        succeeded(python(*start, "-m", "tvmreg", env=env, preexec_fn=as_in_the_foreground))


def test_ctrl_c_while_a_plugin_loads_is_not_that_plugins_fault(folder):
    (folder / "stuck-1.dist-info").mkdir()
    (folder / "stuck-1.dist-info/entry_points.txt").write_text("[tvmreg]\nstuck = stuck\n")
    (folder / "stuck.py").write_text("open('pipe').read()")
    interrupted("pipe", "list-plugins", env={"PYTHONPATH": ".", "TVMREG_PLUGINS": "stuck"})


def small_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize(
    "arguments",
    [
        ["lock"],
        ["migrate", "old.py", "--write"],
        ["schema", "cuda", "--out", "."],
        ["schema", "--out", "new/schemas"],
        ["schema", "rocm", "--out", "new/schemas"],
        ["db", "merge", "db", "--out", "new/out"],
        ["new-plugin", "acme"],
        ["db", "merge", "db", "--out", "out"],
        ["db", "prune", "db", "--out", "out"],
    ],
    ids=lambda arguments: " ".join(arguments[:2]),
)
def test_a_failed_write_is_named_and_changes_nothing(arguments, folder):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    write(folder / "db", lines(RECORDS))
    (folder / "targets").mkdir()
    (folder / "targets/cuda.json").write_bytes((ROOT / "schemas/targets/cuda.json").read_bytes())
    (folder / "tvmreg.lock").write_text("old")
    (folder / "tvmreg.toml").write_text('builds.a.target = "c"')
    (folder / "old.py").write_text('import tvm\ntvm.target.Target("c -mcpu=x")\n' + "#" * 100)
    before = files()
    result = python("-B", "-m", "tvmreg", *arguments, preexec_fn=small_files)
    assert (result.returncode, "File too large" in result.stderr) == (1, True)
    assert "Traceback" not in result.stderr
    assert files() == before


def test_loading_plugins_leaves_other_threads_their_stdout(capsys):
    started, printed = threading.Event(), threading.Event()

    def talkative():
        print("from the plugin")
        started.set()
        printed.wait()
        yield tvmreg.TagDef("a/b", "c")

    plugins, stdout = [SimpleNamespace(tvmreg_tags=tvmreg.hookimpl(talkative))], sys.stdout
    with ThreadPoolExecutor(8) as pool:
        registries = pool.map(tvmreg.Registry, [plugins] * 8)
        started.wait()
        print("from the program")
        printed.set()
    assert [registry.plugins[1].status for registry in registries] == ["ok"] * 8
    assert sys.stdout is stdout
    assert capsys.readouterr() == ("from the program\n", "from the plugin\n" * 8)
