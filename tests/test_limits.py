"""Input past the limits gets a short refusal that names the file and the cause."""

import json
import os
import resource
from pathlib import Path

import pytest

import tvmreg
from tvmreg import signatures
from tvmreg.tuning import Trace

from databases import RECORDS, WORKLOADS, record, write
from helpers import python, refused, run

DEEP = "[" * 5000 + "]" * 5000
DIGITS = "9" * 5000
HUGE = "x" * 20_000_000
CONTROL = r"\u001b[2J\u0007\u009b\r" + "y" * 5000
BINARY = bytes(range(256)) * 400
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def formats(value, cause):
    """A build with this value for an option, in each format."""
    target = f'{{"kind": "llvm", "num-cores": {value}}}'
    yield "a.json", f'{{"builds": {{"a": {{"target": {target}}}}}}}', cause
    yield "a.jsonl", target, cause
    yield "a.yaml", f"builds:\n  a:\n    target:\n      kind: llvm\n      num-cores: {value}", cause
    yield "a.toml", f'[builds.a.target]\nkind = "llvm"\nnum-cores = {value}', cause
    yield RECORDS, json.dumps(record(run_secs="VALUE")).replace('"VALUE"', f"[{value}]"), cause
    yield WORKLOADS, f'["1", {value}]', cause


NAMES = ["a.json", "a.jsonl", "a.yaml", "a.toml", "a.lock", RECORDS, WORKLOADS]
CASES = {
    "deep": [
        *formats(DEEP, "nested"),
        ("a.lock", DEEP, "nested"),
        ("a.json", '{"kind": "c", "host": ' * 5000 + "1" + "}" * 5000, "nested"),
        ("a.yaml", "".join(" " * n + "a:\n" for n in range(5000)), "nested"),
        ("a.yaml", "".join("\t" * n + "a:\n" for n in range(5000)), "nested"),
        ("a.yaml", "- " * 5000, "nested"),
        ("a.yaml", "{a: " * 5000 + "}" * 5000, "nested"),
        ("a.toml", "a = " + "{a = " * 5000 + "1" + "}" * 5000, "nested"),
        ("a.toml", "[" + "a." * 5000 + "a]", "nested"),
        ("a.toml", '"a".' * 5000 + "a = 1", "nested"),
        ("a.toml", "x = {" + "a." * 500_000 + "a = 1}", "nested"),
    ],
    "huge": [*formats(f'"{HUGE}"', "16 MiB"), ("a.lock", f'"{HUGE}"', "16 MiB")],
    "long": list(formats(f'"{HUGE[:500_000]}"', "")),
    "wide": [
        (
            "a.json",
            json.dumps({"kind": "c", **{f"k{n}": 1 for n in range(50_000)}}),
            "1,000 options",
        ),
        ("a.json", json.dumps({"builds": {}, **{f"k{n}": 1 for n in range(50_000)}}), "1,000 keys"),
        ("a.toml", "a = [" + "1," * 7_000_000 + "]", "1,000,000 values"),
        ("a.json", json.dumps({"kind": "llvm", "mattr": "a," * 50_000}), "1,000 items"),
        ("a.json", json.dumps({"kind": "c", "host": HUGE[:10_000_000]}), "100,000 characters"),
        ("a.json", "[" + "[]," * 1_000_001 + "0]", "1,000,000 values"),
    ],
    "digits": [
        *formats(DIGITS, "digits|expected"),
        ("a.toml", f'[builds.a]\ntarget = "c"\nextends = 0x{DIGITS}', "digits"),
        ("a.toml", f'# \udcff\n[builds.a]\ntarget = "c"\nignore = [0x{DIGITS}]', "digits"),
    ],
    "source": [
        ("a.py", f"target = {DEEP}", "nested"),
        ("a.py", "target = a" + " + a" * 50_000, "nested"),
        ("a.py", f"target = '{HUGE}'", "16 MiB"),
        ("a.py", BINARY, "binary"),
    ],
    "stdin": [("<stdin>", *case) for case in [("", "empty"), (BINARY, "binary"), (HUGE, "16 MiB")]],
    "nan": [
        (name, text.replace("NaN", {"a.yaml": ".nan", "a.toml": "nan"}.get(name, "NaN")), cause)
        for name, text, cause in formats("NaN", "NaN")
    ],
    "control": [
        *formats(f'"{CONTROL}"', ""),
        ("a.json", f'{{"kind": "llvm", "{CONTROL}": 1}}', "no option"),
        ("a.toml", f'[builds."{CONTROL}"]\nextends = "{CONTROL}"', "circle"),
        ("a.yaml", "kind: \x1b[2J\x07", "YAML"),
    ],
    "yaml": [
        ("a.yaml", BOMB, "1,000,000 values"),
        (
            "a.yaml",
            BOMB.replace("[*", "{<<: [*")
            .replace("]\n", "]}\n")
            .replace("[x, x, x, x, x, x, x, x, x]}", "{x: 1}"),
            "1,000,000 values",
        ),
        ("a.yaml", f"a: [&a {HUGE[:100_000]}{', *a' * 900}]", "16 MiB"),
        ("a.yaml", "a: &a [*a]", "refers to itself"),
        ("a.yaml", "a: &a {<<: *a}", "refers to itself"),
        ("a.yaml", "a: !!python/object/apply:os.getcwd []", "tag"),
    ],
    "keys": [
        ("a.yaml", "1: x", "key must be text"),
        ("a.yaml", "? [a]\n: x", "key must be text"),
        ("a.json", "{1: 2}", "property name"),
    ],
    "cycle": [
        (
            "a.json",
            json.dumps({"tags": {f"x/{n}": f"x/{(n + 1) % 5000}" for n in range(5000)}}),
            "circle",
        ),
        ("a.toml", '[tags]\n"x/a" = "x/b"\n"x/b" = "x/a"', "circle"),
        ("a.toml", '[tags]\n"x/a" = { kind = "c", host = "x/a" }', "circle"),
        (
            "a.toml",
            "".join(f'builds.b{n}.extends = "b{(n + 1) % 5000}"\n' for n in range(5000)),
            "circle",
        ),
    ],
    "empty": [(name, "", "empty") for name in NAMES if name != RECORDS],
    "binary": [(name, BINARY, "binary") for name in NAMES],
    "folder": [(name, Path.mkdir, "folder") for name in NAMES],
    "unreadable": [
        (name, lambda path: path.symlink_to(path.name), "cannot read") for name in NAMES
    ],
    "endless": [(name, lambda path: path.symlink_to("/dev/zero"), "binary") for name in NAMES],
}


def capped():
    """The documented time is 5 s. A test must not depend on speed, so this only ends a runaway."""
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        pytest.param(*case, id=f"{sort} {number} {case[0]}")
        for sort, cases in CASES.items()
        for number, case in enumerate(cases)
    ],
)
def test_a_file_gets_a_short_refusal(name, content, cause, folder):
    command, path = ["validate", name], folder / name
    if name in (RECORDS, WORKLOADS):
        command, path = ["db", "check", "db"], write(folder / "db", [record()]) / name
        path.unlink()
    command = {"a.py": ["migrate", name], "<stdin>": ["resolve", "-"]}.get(name, command)
    if callable(content):
        content(path)
    elif isinstance(content, str):
        path.write_text(content + "\n" * bool(content), "utf-8", "surrogateescape")
    else:
        path.write_bytes(content)
    with open(path if name == "<stdin>" else os.devnull) as stdin:
        result = python("-m", "tvmreg", *command, stdin=stdin, preexec_fn=capped)
    printed = result.stdout + result.stderr
    assert result.returncode == 1
    errors = [line for line in printed.splitlines() if " error[" in line]
    assert errors, printed
    assert name in errors[0]
    assert any(word in errors[0] for word in cause.split("|"))
    assert len(printed) < 1500
    assert printed.replace("\n", "").isprintable()


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read every file")
def test_a_file_without_permission_is_refused(folder):
    (folder / "a.toml").touch(0)
    assert "permission denied" in refused(tvmreg.load, "a.toml")[0].message


def nested(depth=5000):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def circular():
    value = {"kind": "llvm", "model": "a"}
    value["host"] = value
    return value


def doubling():
    value = [0]
    for _ in range(60):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    "read",
    [
        tvmreg.target,
        tvmreg.build_config,
        lambda value: tvmreg.target({"kind": "llvm", "feature.x": value, "num-cores": value}),
        lambda value: tvmreg.runtime("cpp", {"system-lib": value}),
        lambda value: tvmreg.build_config(
            {"target": "c", "functions": {"f": {"signature": value}}}
        ),
        lambda value: tvmreg.build_config({"target": value, "ignore": [[value]], "attrs": [value]}),
        lambda value: tvmreg.flags("c", value),
        tvmreg.signature,
        signatures.from_json,
        signatures.parse,
        Trace.from_json,
    ],
    ids=range(11),
)
@pytest.mark.slow
def test_the_library_refuses_the_same(read):
    values = [nested(), circular(), doubling(), 10**5000, float("nan"), {1: 2}, HUGE, DEEP, DIGITS]
    for value in (*values, "", b"\0", "\x1b[2J" * 5000):
        with pytest.raises(tvmreg.ConfigError) as caught:
            read(value)
        message = str(caught.value)
        assert len(message) < 1000
        assert message.replace("\n", "").isprintable()


def test_a_huge_value_is_refused_where_any_text_would_do():
    assert refused(tvmreg.target, {"kind": "c", "model": HUGE})[0].code == "over-limit"


def test_no_command_prints_the_control_characters_of_a_name(folder):
    odd = "\x1b]0;t\x07\x9b"
    spec = json.dumps({"kind": "llvm", "mtriple": f"aarch64-{odd}-linux", "model": odd})
    write(folder / odd, [record()])
    (folder / odd / "tvmreg.toml").write_text('builds.a.target = "llvm"')
    (folder / odd / "a.py").write_text('Target("c -mcpu=x")')
    file = f"{odd}/tvmreg.toml"
    for arguments in [
        *(["lock", file, *more] for more in (["--check"], [], ["--check"])),
        *(["resolve", spec, "--format", form] for form in ("json", "toml", "yaml", "string")),
        *(["validate", file, "--format", form] for form in ("text", "json", "github")),
        ["flags", spec, "--for", "clang"],
        ["explain", spec],
        ["db", "merge", odd, "--out", f"{odd}2"],
        ["schema", "c", "--out", odd],
        ["migrate", odd],
        ["detect", odd],
        [f"--{odd}"],
    ]:
        printed = run(*arguments, color=True).output
        assert printed
        assert printed.replace("\n", "").isprintable(), arguments
