"""Write docs/reference/ from the built-in declarations, the commands, the API and the hooks."""

import ast
import enum
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import tvmreg
from tvmreg import Registry, TargetKindDef
from tvmreg.base.releases import NEWEST
from tvmreg.base.wording import sentences
from tvmreg.builds import pools
from tvmreg.catalog import hookspecs
from tvmreg.catalog.defs.options import Option, Traits
from tvmreg.catalog.entries import Entry
from tvmreg.cli import cli
from tvmreg.cli.describe import option_row
from tvmreg.cli.listings import releases_text
from tvmreg.cli.output import value_text
from tvmreg.resolving import descriptions

from record_release import MODULES

FOLDER = Path(__file__).resolve().parent.parent / "docs/reference"
CATALOG = Registry(plugins=[]).catalog

# What the reference shows is public for good, so it leaves out these members, by their class.
INTERNAL = {
    "BuildConfig": {"signature_checker", "source"},
    "CheckDef": {"judges", "judges_models_for"},
    "ComponentDef": {"partners"},
    "Definition": {"name_pattern", "role"},
    "Device": {"is_here", "sought"},
    "ExecutorDef": {"compiler"},
    "Finding": {"at", "source_line", "steps"},
    "FuncStructInfo": {"plugin_rule"},
    "FrozenMap": {"get", "items"},  # As any mapping's.
    "FunctionDef": {"providers"},
    "MemoryPool": {"is_constant"},
    "Needs": {"misfits", "without"},
    "OptionsDef": {"common_options", "extends", "name_key"},
    "RuntimeDef": {"sources"},
    "Target": {"lowering", "release"},
    "TargetKind": {"stock_options"},
    "Verdict": {"number", "rank"},
}
# Users get these from tvmreg and never make them, so their constructors are not public.
MADE_BY_TVMREG = {"BuildContext", "CheckContext", "Llvm", "ModelContext", "RunsOnContext", "Trace"}
# Plugins make these, so the reference shows the defaults of their fields.
MADE_BY_PLUGINS = {"Emulation", "Finding", "Plan"}
# What a definition's functions get and return. The hooks' page describes these beside it.
COMPANIONS = {
    "BackendDef": ("Plan", "DeviceSource"),
    "CheckDef": ("CheckContext", "BuildContext", "ModelContext", "Kernel"),
    "EmulatorDef": ("RunJob", "Emulation"),
    "LinkerDef": ("LinkJob",),
    "RunsOnDef": ("RunsOnContext",),
}
# Signatures use these names, which cannot be imported. Each has the module that defines it.
ALIASES = {
    "Answer": "devices.verdicts",
    "Canonicalizer": "catalog.defs.definition",
    "Config": "base.data",
    "OfInstruction": "catalog.defs.instructions",
    "Scope": "catalog.defs.attributes",
    "Severity": "base.findings",
    "Sizes": "signatures.infos",
    "Spec": "catalog.defs.kinds",
    "Steps": "base.paths",
    "TvmChoice": "registry",
    "Upgrade": "catalog.defs.instructions",
}
# The same for names whose definitions say little, each with what it stands for.
DESCRIBED = {
    "CInterface": "a table that describes a library's C functions, as its manifest holds it",
    "Dimension": "an int, or [an expression](#tvmregsignatures) whose `str` is its text",
    "Features": "a mapping whose values can be read as attributes too",
    "FrozenMap": "a mapping that cannot be changed",
    "GpuNeeds": "a mapping of [a GPU's needs](../file-formats.md#needs), which are attributes too",
    "Origin": "a value's [`source` and `name`](#target)",
    "Plugin": "a plugin's `name`, `version`, `entry_point`, `status` and `error`",
    "Processor": "a CPU's or an accelerator's `target` and `facts`",
    "Traits": "the [keywords of an option](hooks.md#options)",
    "UNSET": "no default",
}
# These are neither classes nor functions, so they have no docstring of their own.
VALUES = {
    "__version__": "The version of tvmreg, as text.",
    "hookimpl": "The decorator that marks a function as one of a plugin's [hooks](hooks.md).",
    "STOCK": "The `Llvm` without any plugin's additions.",
}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(c.replace("|", "\\|").replace("*", "\\*") for c in cells) + " |"

    body = [line([f"`{name}`", *rest]) for name, *rest in rows]
    return "\n".join([line(header), line(["---"] * len(header)), *body]) if body else ""


def _options(entry: Entry[Any], options: Iterable[Option]) -> str:
    owner = descriptions.of_entry(entry)
    rows = (option_row(descriptions.of_option(entry, option), owner) for option in options)
    return _table(["option", "type", "default", "description"], rows)


def _entries(role: str) -> Iterator[str]:
    for name, entry in sorted(CATALOG.entries(role).items()):
        about = descriptions.of_entry(entry)
        yield f"## {name}" if role == "kind" else f"## The {role} {name}"
        said = f"{about['doc']} In TVM {releases_text(about)}."
        if role == "kind":
            kind = descriptions.of_kind(CATALOG.kinds[name], NEWEST)
            keys = value_text(kind["default_keys"])
            said += f" Device type {kind['device_type']}, default keys `{keys}`."
        yield said
        yield _options(entry, entry.definition.options.values())


def _kinds() -> Iterator[str]:
    yield "Every kind has these options. `tvmreg describe NAME` also shows those of plugins."
    yield _options(CATALOG.kinds["llvm"], TargetKindDef.common_options.values())
    yield from _entries("kind")


def _attributes() -> Iterator[str]:
    yield "## Attributes"
    yield (
        "A [build](../build-files.md#keys) sets the module's attributes under `attrs`, and a "
        "function's under `functions.NAME`. Plugins set those of a kind. A name that is nearly one "
        "of these is an error, and any other unknown name draws a warning."
    )
    rows = []
    for name, declared in sorted(CATALOG.attributes.items()):
        attribute = declared.definition
        facts = descriptions.of_attribute(declared)
        type_name = attribute.option.type_name if attribute.is_typed else "any"
        said = [attribute.doc, attribute.refused]
        if names := attribute.option.names:
            said.append("One of " + ", ".join(f"`{k}` ({v})" for k, v in names.items()) + ".")
        rows.append((name, attribute.scope, type_name, releases_text(facts), sentences(*said)))
    yield _table(["attribute", "scope", "type", "TVM", "description"], rows)
    yield "## Memory pools"
    yield (
        "Each item of a build's `workspace_memory_pools` and `constant_memory_pools` has these "
        "fields, and needs `pool_name` and `targets`. A value of -1 means unlimited or unknown. "
        "`target_burst_bytes` is a table, with a number for each kind."
    )
    yield _options(pools._POOL, pools._POOL.definition.options.values())


def _help(command: click.Command) -> Iterator[str]:
    """Its paragraphs. One that click does not wrap becomes a block."""
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        block = paragraph.removeprefix("\b\n")
        yield paragraph if block == paragraph else f"```text\n{block}\n```"


def _flag_row(option: click.Option) -> tuple[str, str]:
    value = option.metavar or option.type.name.split()[0].upper()
    if isinstance(option.type, click.Choice):
        value = "|".join(option.type.choices)
    default = f"By default, {option.default}." if option.show_default else ""
    written = ", ".join(option.opts) + ("" if option.is_flag else f" {value}")
    return written, sentences(option.help or "", default)


def _argument(argument: click.Argument) -> str:
    name = str(argument.name).upper()
    written = name if argument.required else f"[{name}]"
    return argument.metavar or written + ("..." if argument.nargs == -1 else "")


def _command(path: str, command: click.Command) -> Iterator[str]:
    """Click's own layout of the help varies by version."""
    yield f"## {path}"
    if arguments := [_argument(p) for p in command.params if isinstance(p, click.Argument)]:
        yield f"`{path} {' '.join(arguments)}`"
    yield from _help(command)
    options = [p for p in command.params if isinstance(p, click.Option) and p.name != "debug"]
    yield _table(["option", "meaning"], (_flag_row(each) for each in options if not each.hidden))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            inner = command.get_command(context, name)
            assert inner
            yield from _command(f"{path} {name}", inner)


def _commands() -> Iterator[str]:
    yield "Every command also takes `--help` and `--debug`. `python -m tvmreg` runs them too."
    yield from _command("tvmreg", cli)


def _codes() -> Iterator[str]:
    # Several rules may share a code, each for its own kinds.
    rules: dict[str, set[str]] = defaultdict(set)
    for check in CATALOG.checks:
        rule = check.definition
        on = ["builds"] if rule.scope == "build" else rule.kinds or ["all kinds"]
        rules[rule.name].update(on)
    rules.update({code: {"all kinds"} for code, on in rules.items() if "all kinds" in on})
    codes = sorted(CATALOG.codes().items())
    yield "A finding's code is the word in brackets in its message. Look it up here."
    yield "## Rules"
    yield "To turn one rule off, give its code to `ignore`. `checks=False` turns them all off."
    rows = ((code, ", ".join(sorted(rules[code])), doc) for code, doc in codes if code in rules)
    yield _table(["code", "on", "meaning"], rows)
    yield "## Other findings"
    yield "`ignore` silences these where they are warnings or notes."
    yield _table(["code", "meaning"], (row for row in codes if row[0] not in rules))


@cache
def _definition(thing: Any) -> Any:
    """A function or class as its source has it. Python's own text for types varies by version."""
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _signature(name: str, function: Any) -> str:
    node = _definition(function)
    node.args.args = [each for each in node.args.args if each.arg not in ("self", "cls")]
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg) and argument.annotation:
            argument.annotation = ast.Name(_type(argument.annotation))
    text = f"{name}({ast.unparse(node.args).replace('=', ' = ')})"
    if node.returns and node.name != "__init__":
        text += f" -> {_type(node.returns)}"
    return text


def _type(node: ast.expr) -> str:
    """An annotation, without the quotes that only put off evaluating it."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return ast.unparse(node)


def _doc(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "")


def _own_classes(cls: type) -> list[type]:
    return [each for each in reversed(cls.__mro__) if each.__module__.startswith("tvmreg")]


def members(cls: type) -> dict[str, tuple[str, str]]:
    """Each public field, property and method: how it is written, and its docstring."""
    found = {}
    hidden = set()
    for owner in _own_classes(cls):
        hidden |= INTERNAL.get(owner.__name__, set())
        for node in _definition(owner).body:
            if isinstance(node, ast.AnnAssign):
                found[ast.unparse(node.target)] = (_field(node, cls), "")
        if cls.__name__.endswith("Context"):
            found.update((name, (name, "")) for name in _assigned_by_constructor(owner))
        for name, value in vars(owner).items():
            if name.startswith("_"):
                continue
            if isinstance(value, property | cached_property):
                getter = value.fget if isinstance(value, property) else value.func
                returned = _type(_definition(getter).returns)
                found[name] = (f"{name}: {returned}", _doc(value))
            elif inspect.isfunction(value) or isinstance(value, classmethod | staticmethod):
                method = getattr(owner, name)
                found[name] = (_signature(name, method), _doc(method))
    return {name: row for name, row in found.items() if name not in hidden and name[0] != "_"}


def _assigned_by_constructor(cls: type) -> Iterator[str]:
    for node in ast.walk(_definition(inspect.getattr_static(cls, "__init__"))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr


def _field(node: ast.AnnAssign, cls: type) -> str:
    text = f"{ast.unparse(node.target)}: {_type(node.annotation)}"
    if node.value and cls.__name__ in MADE_BY_PLUGINS:
        text += " = " + ast.unparse(node.value).replace("FrozenMap({})", "{}")
    return text


def _aliases() -> Iterator[str]:
    meanings = dict(DESCRIBED)
    for name, module in ALIASES.items():
        source = inspect.getsource(import_module(f"tvmreg.{module}"))
        (value,) = re.findall(rf"(?m)^{name} = (.*)", source)
        meanings[name] = f"`{value}`"
    yield "## Other names in the signatures"
    yield "These stand for types. They cannot be imported from a public module."
    yield _table(["name", "stands for"], sorted(meanings.items()))


def _class(name: str, cls: type) -> Iterator[str]:
    if issubclass(cls, enum.Enum):
        yield _doc(cls)
        yield _table(["member", "value"], ((each.name, str(each.value)) for each in cls))
        return
    constructor = inspect.getattr_static(cls, "__init__")
    # A dataclass's constructor has no source. Its fields are among the members.
    is_written = inspect.isfunction(constructor) and inspect.getfile(constructor).endswith(".py")
    if is_written and name not in MADE_BY_TVMREG:
        yield f"`{_signature(name, constructor)}`"
    yield _doc(cls)
    items = []
    # Values come before methods.
    for written, doc in sorted(
        members(cls).values(), key=lambda row: bool(re.match(r"\w+\(", row[0]))
    ):
        is_repeat = cls is Registry and written.partition("(")[0] in tvmreg.__all__
        said = "As the function of that name." if is_repeat else " ".join(doc.split())
        items.append(f"- `{written}`: {said}" if said else f"- `{written}`")
    yield "\n".join(items)


def _api() -> Iterator[str]:
    yield (
        "This page lists every public name, with its signature. For how to use them, start at "
        "[Targets](../targets.md) or [Writing a plugin](../writing-a-plugin.md)."
    )
    with_hooks = {name for sort in hookspecs.YIELDS.values() for name in _classes_of(sort)}
    for module in map(import_module, MODULES):
        yield f"## {module.__name__}"
        yield _doc(module)
        for name in sorted(module.__all__, key=lambda name: (not name[0].islower(), name)):
            value = getattr(module, name)
            yield f"### `{name}`"
            if name in VALUES:
                yield VALUES[name]
            elif name in with_hooks:
                yield f"See [Plugin hooks](hooks.md#{name.lower()})."
            elif inspect.isclass(value):
                yield from _class(name, value)
            else:
                yield f"`{_signature(name, value)}`"
                yield _doc(value)
    yield from _aliases()


def _classes_of(definition: type) -> list[str]:
    return [definition.__name__, *COMPANIONS.get(definition.__name__, ())]


def _hooks() -> Iterator[str]:
    yield (
        "A plugin is a module or an object with hooks. A hook is a function with the decorator "
        "`@tvmreg.hookimpl`. It takes no arguments, and yields definitions. Each definition's "
        "`doc` is its help text. [Writing a plugin](../writing-a-plugin.md) builds one step by "
        "step, and the [Python API](api.md) explains the other types in the signatures."
    )
    docs = {hook: _doc(getattr(hookspecs, hook)) for hook in hookspecs.YIELDS}
    rows = (
        (hook, f"[`{sort.__name__}`](#{hook})", docs[hook].splitlines()[0])
        for hook, sort in hookspecs.YIELDS.items()
    )
    yield _table(["hook", "yields", "declares"], rows)
    for hook, sort in hookspecs.YIELDS.items():
        yield f"## `{hook}`"
        yield docs[hook]
        for name in _classes_of(sort):
            yield f"### `{name}`"
            yield from _class(name, getattr(tvmreg, name))
        if sort is TargetKindDef:
            yield "### Options"
            yield _doc(Traits)


@cache
def pages() -> dict[str, str]:
    parts = {
        "kinds.md": ["# Target kinds and their options", *_kinds()],
        "runtimes.md": ["# Runtimes and executors", *_entries("runtime"), *_entries("executor")],
        "attributes.md": ["# Attributes and memory pools", *_attributes()],
        "commands.md": ["# Commands", *_commands()],
        "codes.md": ["# Finding codes", *_codes()],
        "api.md": ["# Python API", *_api()],
        "hooks.md": ["# Plugin hooks", *_hooks()],
    }
    mark = "<!-- Generated by scripts/generate_reference.py. -->"
    return {name: "\n\n".join(filter(None, [mark, *text])) + "\n" for name, text in parts.items()}


if __name__ == "__main__":
    for name, page in pages().items():
        (FOLDER / name).write_text(page, "utf-8")
