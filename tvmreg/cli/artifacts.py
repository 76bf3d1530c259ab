"""The inspect, runs-on and select commands."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from tvmreg.artifacts.reading import read_with_manifest
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import show
from tvmreg.builds.assembling import Choices
from tvmreg.builds.choosing import from_file
from tvmreg.builds.file_forms import nearest_file
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, json_option
from tvmreg.devices import verdicts
from tvmreg.devices.code import code_in
from tvmreg.devices.device import read_device
from tvmreg.devices.selecting import best_in
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.needs import Needs


@click.command(cls=Command)
@click.argument("file", type=click.Path(readable=False))
@json_option
def inspect(file: str, as_json: bool) -> None:
    """Show what a library was built from, and what it needs.

    FILE may also be a tar. Its code is never loaded.

    With --json it prints the path, the findings, and the keys of the manifest other than inputs,
    checked and lock. It exits 1 for a damaged file.
    """
    with output.failing_with_json(as_json, {"path": file}):
        artifact, manifest = read_with_manifest(catalog(), file)
    keys = ["manifest_version", "name", "fingerprint", "export", "versions"]
    keys += [
        "pipeline",
        "tuning",
        "tuned",
        "untuned",
        "uncovered",
        "functions",
        "model",
        "checksum",
        "files",
        "sizes",
        "c_interface",
    ]
    stated: dict[str, Any] = {key: dict(manifest or {}).get(key) for key in keys}
    if as_json:
        findings = list(map(output.fields, artifact.findings))
        output.as_json(
            {"path": file, **stated, "needs": thaw(artifact.needs), "findings": findings}
        )
    else:
        output.findings(artifact.findings)
        output.table(["key", "value"], _rows(stated, artifact.build, artifact.needs))
    if any(finding.severity == "error" for finding in artifact.findings):
        raise click.exceptions.Exit(1)


def _rows(
    stated: Mapping[str, Any], build: BuildConfig | None, needs: Needs
) -> Iterator[list[str]]:
    """A manifest leaves nothing unknown, so there an empty value means none."""
    yield ["name", _text(stated["name"])]
    yield ["fingerprint", _text(stated["fingerprint"])]
    if build:
        yield from (["target", target.tag or target.kind.name] for target in build.targets)
    for key in ("model", "versions", "pipeline", "tuning"):
        if stated[key]:
            yield [key, _text(stated[key])]
    if build and stated["c_interface"]:
        yield ["executor", build.executor.name]
    yield from ([f"bytes.{what}", str(size)] for what, size in (stated["sizes"] or {}).items())
    for name, function in (stated["functions"] or {}).items():
        for side in ("input", "output"):
            yield from ([f"{name}.{side}", _tensor(each)] for each in function[f"{side}s"])
    cpu = build and build.host.cpu
    for key, value in needs.items():
        if key == "features" and cpu and value:
            key, value = (
                "instructions",
                sorted(cpu._replace(features=frozenset(value)).instructions),
            )
        if key == "attributes" and build:  # They are many, and seldom say more than the target.
            continue
        if value is not None or not build:
            yield [f"needs.{key}", _text(value)]


def _tensor(entry: Mapping[str, Any]) -> str:
    shape = "" if entry["shape"] is None else f"[{', '.join(map(str, entry['shape']))}]"
    return f"{entry['name']}: {entry.get('kind') or entry['dtype'] or 'tensor'}{shape}"


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_text(each)}" for key, each in value.items())
    if value is None:
        return "unknown"
    return " ".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)


@click.command("runs-on", cls=Command)
@click.argument(
    "words", metavar="WHAT [DEVICE]", nargs=-1, shell_complete=completing("kind", "tag")
)
@click.option("-f", "--file", metavar="FILE", help="Take WHAT from this build or lock file.")
@click.option("--build", metavar="NAME", help="Take this build as WHAT.")
@json_option
def runs_on(words: tuple[str, ...], file: str | None, build: str | None, as_json: bool) -> None:
    """Say whether code runs on a device: yes, no or unknown. It exits 0 only for yes.

    WHAT is an artifact or a SPEC in quotes. DEVICE is a SPEC, a file from `detect --save`, or a
    copy of /proc/cpuinfo. By default it is this machine.
    """
    from_a_file = file is not None or build is not None
    if len(words) not in ((0, 1) if from_a_file else (1, 2)):
        raise click.UsageError("Give WHAT, or -f FILE and --build NAME, and then at most a DEVICE.")
    with output.failing_with_json(as_json, {"answer": "unknown"}):
        what = _build_in(file, build) if from_a_file else words[0]
        given = words[-1] if len(words) + from_a_file == 2 else None
        code = code_in(catalog(), what)
        device = read_device(catalog(), given, code.kinds())
    verdict = verdicts.compare(catalog(), code, device)
    if as_json:
        findings = list(map(output.fields, verdict.findings))
        output.as_json({"answer": verdict.answer, "findings": findings})
    else:
        output.findings(verdict.findings)
        output.echo(verdict.answer)
    if not verdict:
        raise click.exceptions.Exit(1)


def _build_in(file: str | None, name: str | None) -> BuildConfig:
    chosen = from_file(Choices.of(catalog()), file or nearest_file(), [name] if name else [])
    if len(chosen.names) != 1:
        raise click.UsageError(f"Choose a build with --build. The file has {show(chosen.names)}.")
    if chosen.refused:
        raise ConfigError(chosen.refused[chosen.names[0]])
    return chosen.builds[chosen.names[0]]


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(readable=False))
@click.argument("device", required=False, shell_complete=completing("tag"))
@json_option
def select(folder: str, device: str | None, as_json: bool) -> None:
    """Print the path of the best library in DIR for a device.

    Of the artifacts that run on the device, it chooses the most specialised. If none runs, it gives
    the reason for each, and exits 1.

    DEVICE is a SPEC, a file from `detect --save`, or a copy of /proc/cpuinfo. By default it is this
    machine.

    In order, it prefers a library to an archive; without TVM, one that needs none; code whose
    runtime loads in the installed TVM; any other code to that for an emulated GPU; for a copy of
    /proc/cpuinfo, the usual float ABI; code for GPU 0 to code for the CPU alone; the newest GPU
    architecture; the most CPU instructions; the build for the device's own CPU; a tuned build; and
    the first file by name.
    """
    with output.failing_with_json(as_json, {"path": None}):
        artifact = best_in(catalog(), folder, device)
    if as_json:
        output.as_json(
            {"path": artifact.path, "findings": list(map(output.fields, artifact.findings))}
        )
    else:
        output.findings(artifact.findings)
        output.source(f"{artifact.path}\n")
