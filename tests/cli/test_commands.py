import json
import os
import pty
import subprocess
import sys

import pytest

import tvmreg
from tvmreg.files import documents

from helpers import A100, PI, plugin, python, run, run_json, succeeded

ORIN = "nvidia/jetson-agx-orin-64gb"


def test_version():
    assert succeeded(python("-m", "tvmreg", "--version")) == f"tvmreg {tvmreg.__version__}\n"


def test_listings_name_each_thing_and_its_plugin():
    counts = {"targets": 15, "tags": 287, "runtimes": 2, "executors": 3}
    for what, count in counts.items():
        listed = run_json(f"list-{what}", "--json")
        assert [row["plugin"] for row in listed] == ["tvmreg"] * count
        text = run(f"list-{what}").stdout
        assert [line.split()[0] for line in text.splitlines()[1:]] == [r["name"] for r in listed]
    assert run_json("list-plugins", "--json")[0]["status"] == "ok"


def test_listings_show_releases():
    executors = {row["name"]: row for row in run_json("list-executors", "--json")}
    assert (executors["graph"]["until"], executors["vm"]["since"]) == ("0.19", "0.10")
    assert executors["aot"]["releases"][-2:] == ["0.19", "0.27"]
    assert "0.10 to 0.19 and 0.27" in run("list-runtimes").stdout
    old = run("list-targets", "--tvm", "0.19").stdout
    assert ("stackvm" in old, "trn" in old) == (True, False)
    assert "stackvm" in run("list-targets", "--all").stdout


def test_tags_are_searched_by_all_words():
    names = [row["name"] for row in run_json("list-tags", "Orin", "64", "a78", "gb", "--json")]
    assert names == ["nvidia/jetson-agx-orin-32gb", ORIN]
    result = run("list-tags", "zzzz")
    assert (result.stdout, result.stderr) == ("", 'No tag has "zzzz".\n')


@pytest.mark.parametrize("width", [40, 60, 80, 120])
@pytest.mark.parametrize(
    "command", ["list-targets", "list-tags", "describe vulkan", f"explain {ORIN}"]
)
def test_tables_fit_the_terminal(command, width):
    text = run(*command.split(), env={"COLUMNS": str(width)}).stdout
    assert 0 < max(map(len, text.splitlines())) <= width


def test_columns_line_up():
    header, *lines = run("list-targets").stdout.splitlines()
    start = header.index("TVM")
    assert {line[start - 2 : start + 2] for line in lines} == {"  0."}


def test_describe():
    cuda = run_json("describe", "cuda", "--json")
    options = {option["name"]: option for option in cuda["options"]}
    assert (options["max_num_threads"]["default"], options["arch"]["type"]) == (1024, "str")
    assert options["l2_cache_size_bytes"]["since"] == "0.15"
    for name, said in [(ORIN, "sm_87"), ("aot", "interface-api"), ("unset-triple", "Set mtriple")]:
        assert said in run("describe", name).stdout
    result = run("describe", "cdua")
    assert (result.exit_code, '"cuda"' in result.stderr) == (1, True)


def test_resolve_takes_every_form_of_spec(folder):
    expected = tvmreg.target({**PI, "fast-math": True, "model": "a b"}).export()
    text = json.dumps({**PI, "fast-math": True, "model": "a b"})
    (folder / "pi.json").write_text(text)
    words = [
        "llvm",
        "-mtriple=aarch64-linux-gnu",
        "--mcpu",
        "cortex-a72",
        "-fast-math",
        "-model=a b",
    ]
    for arguments in ([text], words, ["-f", "pi.json"], ["-"]):
        assert run_json("resolve", *arguments, input=text) == expected


@pytest.mark.parametrize("syntax", ["json", "toml", "yaml"])
def test_each_format_reads_back(syntax):
    text = run("resolve", ORIN, "--format", syntax).stdout
    assert documents.Document("", text, syntax).data == tvmreg.target(ORIN).export()


def test_findings_go_to_stderr_and_set_the_status():
    warned = run("resolve", "cuda")
    assert (warned.exit_code, json.loads(warned.stdout)["kind"]) == (0, "cuda")
    assert warned.stderr.startswith("warning[unset-cuda-arch]: arch: ")
    assert run("resolve", "cuda", "--no-checks").stderr == ""
    assert run("resolve", "cuda", "--ignore", "unset-cuda-arch").stderr == ""
    failed = run("resolve", "cdua")
    assert (failed.exit_code, failed.stdout) == (1, "")
    for usage in (["resolve", "c", "--lowr"], ["resolve", "c", "--tvm", "9"], ["reslove"]):
        assert run(*usage).exit_code == 2


def test_explain():
    spec = json.dumps({"tag": ORIN, "libs": ["cudnn"], "host": {"mcpu": "Cortex-A78AE"}})
    origins = {r["path"]: (r["origin"], r["by"]) for r in run_json("explain", spec, "--json")}
    assert origins["libs"] == ("user", "")
    assert origins["arch"] == origins["host.num-cores"] == ("tag", ORIN)
    assert origins["max_num_threads"] == ("default", "")
    assert origins["host.mcpu"] == ("repair", "cpu-spelling")
    assert origins["host.feature.has_dotprod"] == ("derived", "tvmreg")


def test_diff():
    result = run_json("diff", json.dumps(A100), "cuda -arch=sm_86 -model=x", "--json")
    assert result["changes"] == [
        {"path": "arch", "old": "sm_80", "new": "sm_86"},
        {"path": "model", "old": None, "new": "x"},
    ]
    assert run("diff", ORIN, json.dumps({"tag": ORIN})).stdout == "The targets are the same.\n"


def test_schema():
    assert run_json("schema", "aot")["properties"]["link-params"]["default"] is True
    assert "vector-width" not in run_json("schema", "llvm", "--tvm", "0.19")["properties"]
    assert run("schema", "cdua").exit_code == 1


def test_a_failed_write_is_a_message(folder):
    (folder / "file").touch()
    result = run("schema", "--out", "file")
    assert (result.exit_code, result.stderr) == (1, "Error: file: File exists\n")


@pytest.mark.parametrize(
    ("words", "expected"),
    [("resolve cu", ["cuda", "cuda_host"]), ("describe arm/rasp4", ["arm/rasp4b", "arm/rasp4b64"])],
)
def test_shell_completion(words, expected):
    env = {"_TVMREG_COMPLETE": "bash_complete", "COMP_WORDS": f"tvmreg {words}", "COMP_CWORD": 2}
    assert succeeded(python("-m", "tvmreg", env=env)).split() == [f"plain,{n}" for n in expected]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal(no_color, coloured):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "tvmreg", "resolve", "cdua"]
    subprocess.run(command, stderr=terminal, env={**os.environ, "NO_COLOR": no_color})
    assert (b"\x1b[31m" in os.read(reader, 4096)) == coloured
    assert "\x1b" not in python(*command[1:]).stderr


def test_tables_fit_a_terminal_that_only_the_standard_descriptors_can_measure():
    script = """
import os
from tvmreg.cli import main

def as_on_windows(descriptor):
    if descriptor > 2:
        raise ValueError("bad file descriptor")
    return os.terminal_size((50, 20))

os.get_terminal_size = as_on_windows
main()
"""
    reader, terminal = pty.openpty()
    command = [sys.executable, "-c", script, "list-executors"]
    subprocess.run(command, stdout=terminal, env={**os.environ, "NO_COLOR": "1"}, check=True)
    assert 40 < max(map(len, os.read(reader, 4096).splitlines())) <= 50


@pytest.mark.parametrize(
    ("name", "what", "said"),
    [
        ("zig", "linker", 'link.linker = "zig"'),
        ("qemu", "emulator", "tvmreg verify"),
        ("hipcc", "toolchain", "tvmreg flags"),
        ("cortex-a76", "CPU", "dotprod"),
        ("avx2", "CPU feature", "sse4.2"),
        ("riscv32", "architecture", "Bits: 32"),
        ("GetLoops", "instruction", "get_loops"),
    ],
)
def test_describe_knows_tools_and_llvms_names(name, what, said):
    assert what in [each["what"] for each in described(name)]
    assert said in run("describe", name).stdout


def described(name):
    first = run_json("describe", name, "--json")
    return [first, *first.get("also", ())]


def test_describe_knows_every_sort_of_definition(monkeypatch):
    from tvmreg.catalog.hookspecs import YIELDS

    definitions = {
        "architectures": [tvmreg.ArchitectureDef("acme32", 32)],
        "cpu_features": [tvmreg.CpuFeatureDef("xacme", "riscv64", implies=["m"])],
        "cpus": [tvmreg.CpuDef("acme-x1", "riscv64", features=["xacme"])],
        "functions": [tvmreg.FunctionDef("acme.go", "() -> Object", kinds=["llvm"])],
        "hints": [tvmreg.HintDef("acme-old", "It is gone.")],
    }
    registry = tvmreg.Registry([plugin(**definitions)])
    monkeypatch.setattr("tvmreg.cli.commands.Registry", lambda: registry)
    names = {d.role: d.name for each in definitions.values() for d in each}
    for role in (sort.role for sort in YIELDS.values()):
        name = names.get(role) or next(iter(registry.catalog.table(role)))
        assert {"check": "code"}.get(role, role) in [each["what"] for each in described(name)]
    assert described("acme-x1")[0] | {"features": ["xacme"]} == described("acme-x1")[0]
