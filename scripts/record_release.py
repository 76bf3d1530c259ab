"""Record what a release offers, for tests/release to hold every later version to.

Run it once for each release, with a Python that has that release, its plugins and the extra
[build]:

    python scripts/record_release.py

It writes tests/release/VERSION/, which is never edited afterwards.
"""

import dataclasses
import enum
import inspect
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

import click

import tvmreg
from tvmreg import signatures, tuning
from tvmreg.artifacts.reading import read_artifact
from tvmreg.base.data import thaw
from tvmreg.cli import cli
from tvmreg.devices.device import read_device

FOLDER = Path(__file__).parent.parent / "tests" / "release"
MODULES = (
    "tvmreg",
    "tvmreg.llvm",
    "tvmreg.signatures",
    "tvmreg.testing",
    "tvmreg.tuning",
    "tvmreg.wording",
)
PLUGINS = ("tvmreg_boards", "tvmreg_byoc", "tvmreg_example_npu", "tvmreg_tilelang")
TVM_RELEASES = ("0.10", "0.14", "0.19", "0.22", "0.25", "0.27")
# Users get these from tvmreg and never make them, so their constructors are not public.
MADE_BY_TVMREG = (
    "Artifact",
    "BuildConfig",
    "BuildContext",
    "CheckContext",
    "Device",
    "Executor",
    "Llvm",
    "MemoryPool",
    "ModelContext",
    "RunsOnContext",
    "Runtime",
    "Target",
    "TargetKind",
    "Trace",
    "Verdict",
)
# A whole profile is large, so the recorded one keeps only this much of its tags and its LLVM.
PROFILED_TAGS = ("nvidia/nvidia-a100", "raspberry-pi/4b-aarch64")
PROFILED_BACKENDS = ("aarch64",)


def registry(*more: object) -> tvmreg.Registry:
    return tvmreg.Registry(plugins=[*map(import_module, PLUGINS), *more])


def python_api() -> dict[str, object]:
    """Each public name and member. A function has its parameters, and an enum's member a value."""
    api: dict[str, object] = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            api[f"{module.__name__}.{name}"] = None
            if inspect.isclass(value):
                api.update(_class_api(name, value))
            elif callable(value) and name != "hookimpl":  # Its parameters are pluggy's.
                api[f"{module.__name__}.{name}"] = parameters(value)
    for name, instance in _instances().items():
        api.update(_members(name, instance))
    return dict(sorted(api.items()))


def _class_api(name: str, cls: type) -> dict[str, object]:
    if issubclass(cls, enum.Enum):
        return {f"{name}.{member.name}": member.value for member in cls}
    api = _members(name, cls)
    if dataclasses.is_dataclass(cls):  # A field without a default is no attribute of the class.
        api |= {f"{name}.{field.name}": None for field in dataclasses.fields(cls)}
    is_tuple = issubclass(cls, tuple)
    constructor = cls if is_tuple else inspect.getattr_static(cls, "__init__")
    if name not in MADE_BY_TVMREG and (is_tuple or inspect.isfunction(constructor)):
        api[f"{name}()"] = parameters(constructor)
    return api


def _members(name: str, owner: object) -> dict[str, object]:
    members: dict[str, object] = {}
    for member in dir(owner):
        if member.startswith("_") or hasattr(Exception, member):
            continue
        value = getattr(owner, member, None)
        is_method = inspect.isfunction(value) or inspect.ismethod(value)
        members[f"{name}.{member}"] = parameters(value) if value and is_method else None
    return members


def parameters(function: Callable[..., object]) -> list[list[str]]:
    """Each parameter as its name, its kind and, if it has one, its default."""
    rows = []
    for parameter in inspect.signature(function).parameters.values():
        row = [parameter.name, parameter.kind.name.lower()]
        if parameter.default is not parameter.empty:
            text = repr(parameter.default)
            row.append("(unset)" if " at 0x" in text else text)
        if parameter.name != "self":
            rows.append(row)
    return rows


def _instances() -> dict[str, object]:
    """One value of each class that has members which the class itself does not show."""
    found: dict[str, object] = {}

    def keep(context: object) -> None:
        found[type(context).__name__] = context

    class Spy:
        @tvmreg.hookimpl
        def tvmreg_checks(self) -> Iterator[tvmreg.CheckDef]:
            yield tvmreg.CheckDef("spy-on-targets", keep)
            yield tvmreg.CheckDef("spy-on-builds", keep, scope="build")

    spied = registry(Spy())
    pool = {"pool_name": "sram", "targets": ["c"]}
    table = {"target": "c", "runtime": "crt", "executor": "aot", "workspace_memory_pools": [pool]}
    build = spied.build_config(table, tvm="0.19")
    finding = spied.check("no-such-kind")[0]
    return found | {
        "BuildConfig": build,
        "ConfigError": tvmreg.ConfigError([finding]),
        "ConfigWarning": tvmreg.ConfigWarning(finding),
        "CpuDef": tvmreg.CpuDef("core", "aarch64", like="cortex-a53"),
        "CpuFeatureDef": tvmreg.CpuFeatureDef("link", "aarch64"),
        "Executor": build.executor,
        "Finding": finding,
        "FuncStructInfo": signatures.FuncStructInfo([], signatures.ObjectStructInfo()),
        "MemoryPool": build.workspace_memory_pools[0],
        "PrimStructInfo": signatures.PrimStructInfo("int64"),
        "Registry.plugins[0]": spied.plugins[0],
        "Runtime": build.runtime,
        "Target": build.target,
        "Target.kind": build.target.kind,
        "TargetKindDef": tvmreg.TargetKindDef("npu"),
        "Trace": tuning.Trace.from_json([[["EnterPostproc", [], [], []]], []]),
    }


def commands(command: click.Command = cli, name: str = "tvmreg") -> dict[str, list[str]]:
    """Each command's flags, with the choices that they take, and its arguments by position."""
    words = []
    arguments = 0
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            spellings = [*parameter.opts, *parameter.secondary_opts]
            words += [flag if parameter.is_flag else f"{flag} VALUE" for flag in spellings]
            if parameter.multiple:
                words.append(f"{spellings[0]} repeated")
            if isinstance(parameter.type, click.Choice):
                words += [f"{spellings[0]} {choice}" for choice in parameter.type.choices]
        else:
            arguments += 1
            words.append(f"argument {arguments}" + ("..." if parameter.nargs == -1 else ""))
    found = {name: sorted(words)}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            if subcommand := command.get_command(context, child):
                found.update(commands(subcommand, f"{name} {child}"))
    return found


def hooks() -> list[str]:
    tvmreg.Registry(plugins=[object()])  # Loading any plugin imports the specifications.
    hookspecs = sys.modules[next(name for name in sys.modules if name.endswith(".hookspecs"))]
    return [name for name in dir(hookspecs) if name.startswith("tvmreg_")]


def fingerprint(plugins: tvmreg.Registry, case: str) -> str:
    """The start of the fingerprint for `SPEC --tvm RELEASE`. SPEC may be a build's table."""
    spec, _, release = case.rpartition(" --tvm ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if spec.startswith('{"target"'):
            return plugins.build_config(json.loads(spec), tvm=release).fingerprint[:16]
        return plugins.target(spec, tvm=release).fingerprint[:16]


def _fingerprints() -> dict[str, str]:
    tags = json.loads(_tvmreg("list-tags", "--json"))
    cases = [f"{tag['name']} --tvm {TVM_RELEASES[-1]}" for tag in tags]
    for spec in (FOLDER / "specs.txt").read_text().splitlines():
        cases += [f"{spec} --tvm {release}" for release in TVM_RELEASES]
    plugins = registry()
    found = {}
    for case in cases:
        try:
            found[case] = fingerprint(plugins, case)
        except tvmreg.ConfigError as error:
            print(f"Left out {case}: {error.findings[0].code}")
    return found


def _lock() -> str:
    with tempfile.TemporaryDirectory() as folder:
        _tvmreg("lock", shutil.copy(FOLDER / "builds.toml", folder))
        return (Path(folder) / "tvmreg.lock").read_text()


def _write_files(folder: Path) -> None:
    """Artifacts with their manifests, a device file and a profile, as the commands write them."""
    model, builds = (str(FOLDER / name) for name in ("model.py", "shipped.toml"))
    _tvmreg("build", model, "-f", builds, "--out", str(folder), "--jobs", "1")
    _tvmreg("detect", "--save", str(folder / "device.json"))
    _tvmreg("learn", "--out", str(folder / "profile.json"))
    profile = json.loads((folder / "profile.json").read_text())
    profile["tags"] = {name: profile["tags"][name] for name in PROFILED_TAGS}
    backends = profile["llvm"]["backends"]
    profile["llvm"]["backends"] = {name: backends[name] for name in PROFILED_BACKENDS}
    _write(folder / "profile.json", profile)


def opened(plugins: tvmreg.Registry, path: Path) -> object:
    """All that is read from one of a release's files, as JSON's values."""
    found: object
    if path.name == "device.json":
        device = read_device(plugins.catalog, path)
        rows = [[each.target.export(), thaw(each.facts)] for each in device.processors]
        found = {"processors": rows, "sought": sorted(device.sought or ())}
    elif path.name == "profile.json":
        kinds = {name: kind.options for name, kind in plugins.kinds(tvm=path).items()}
        tags = {name: plugins.target(name, tvm=path).export() for name in PROFILED_TAGS}
        found = {"kinds": kinds, "tags": tags}
    else:
        artifact = read_artifact(plugins.catalog, str(path))
        assert artifact.build
        found = {
            "build": artifact.build.export(),
            "fingerprint": artifact.build.fingerprint,
            "needs": thaw(artifact.needs),
            "findings": [finding.code for finding in artifact.findings],
        }
    return json.loads(json.dumps(found))


def _tvmreg(*args: str) -> str:
    return subprocess.check_output([sys.executable, "-I", "-m", "tvmreg", *args], text=True)


def _write(path: Path, table: dict[str, object] | dict[str, str] | dict[str, list[str]]) -> None:
    """JSON with one line for each key."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    folder = FOLDER / tvmreg.__version__
    folder.mkdir()
    _write_files(folder)
    files = {path.name: opened(registry(), path) for path in sorted(folder.iterdir())}
    _write(folder / "files.json", files)
    _write(folder / "python.json", python_api())
    _write(folder / "commands.json", commands())
    codes = sorted(tvmreg.Registry(plugins=[]).catalog.codes())
    _write(folder / "names.json", {"hooks": hooks(), "codes": codes})
    _write(folder / "fingerprints.json", _fingerprints())
    (folder / "tvmreg.lock").write_text(_lock())


if __name__ == "__main__":
    main()
