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
from helpers import python, refused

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
        ("a.json", json.dumps({"kind": "llvm", "mattr": "a," * 50_000}), "1,000 items"),
        ("a.json", json.dumps({"kind": "c", "host": HUGE[:10_000_000]}), "100,000 characters"),
        ("a.json", "[" + "[]," * 1_000_001 + "0]", "1,000,000 values"),
    ],
    "digits": list(formats(DIGITS, "digits|expected")),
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
    if callable(content):
        content(path)
    else:
        path.write_bytes(
            content if isinstance(content, bytes) else content.encode() + b"\n" * bool(content)
        )
    result = python("-m", "tvmreg", *command, preexec_fn=capped)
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
    value = {"kind": "llvm"}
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
        signatures.from_json,
        signatures.parse,
        Trace.from_json,
    ],
    ids=range(8),
)
def test_the_library_refuses_the_same(read):
    values = [nested(), circular(), doubling(), 10**5000, float("nan"), {1: 2}, HUGE, DEEP, DIGITS]
    for value in (*values, "", b"\0", "\x1b[2J" * 5000):
        message = "".join(map(str, refused(read, value)))
        assert len(message) < 1000
        assert message.replace("\n", "").isprintable()
