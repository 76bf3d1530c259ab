"""The SPEC of a command: words on the command line, standard input or a file."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict, TypeVar

import click

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import one_of, show
from tvmreg.builds import loading
from tvmreg.builds.assembling import Choices
from tvmreg.builds.file_forms import nearest_file
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, tvm_option
from tvmreg.files import documents, encoding
from tvmreg.files.documents import Document
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.target import Target
from tvmreg.resolving import option_strings
from tvmreg.resolving.resolver import whole_target

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., object])

# Keeps click from taking a target's option for one of the command's. No argument can hold it.
_MASK = "\0"

complete_spec = completing("kind", "tag")


class ResolvingOptions(TypedDict):
    """What `resolving_options` passes to a command."""

    tvm: str | None
    no_checks: bool
    ignore: tuple[str, ...]
    complete: bool


class SpecOptions(ResolvingOptions):
    """What `spec_options` passes to a command."""

    spec: tuple[str, ...]
    file: str | None
    build: str | None
    host: str | None


class SpecCommand(Command):
    """Takes `llvm -mcpu=skylake` without quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = {name for param in self.get_params(ctx) for name in param.opts}

        def is_of_spec(word: str) -> bool:
            name = word.partition("=")[0]
            if name in own or not re.fullmatch(r"--?\w[\w.-]+|-[0-9]", name):
                return False
            if not name.startswith("--"):
                return True
            return any(name[2:] in entry.options for entry in catalog(ctx).all_entries())

        return super().parse_args(
            ctx, [_MASK + word if is_of_spec(word) else word for word in args]
        )


def resolving_options(command: F) -> F:
    for decorate in (
        click.option(
            "--ignore", metavar="CODE", multiple=True, help="Turn off a rule. May be repeated."
        ),
        click.option("--no-checks", is_flag=True, help="Turn off all hardware rules."),
        click.option(
            "--complete", is_flag=True, help="Add the limits that follow from the hardware."
        ),
        tvm_option,
    ):
        command = decorate(command)
    return command


def spec_options(command: F) -> F:
    for decorate in (
        resolving_options,
        click.option("--host", metavar="SPEC", help="The host, instead of the target's own."),
        click.option("--build", metavar="NAME", help="Take the target of this build."),
        click.option("-f", "--file", metavar="FILE", help="A build, lock or target file."),
        click.argument("spec", nargs=-1, shell_complete=complete_spec),
    ):
        command = decorate(command)
    return command


def choices_from(
    options: ResolvingOptions, host: str | None = None, tuning: bool = False
) -> Choices:
    return Choices.of(
        catalog(),
        host,
        options["tvm"],
        checks=not options["no_checks"],
        ignore=[code for group in options["ignore"] for code in group.split(",") if code],
        complete=options["complete"],
        tuning=tuning,
    )


def read_target(
    spec: tuple[str, ...],
    file: str | None = None,
    build: str | None = None,
    host: str | None = None,
    **options: "Unpack[ResolvingOptions]",
) -> Target:
    """Resolve the command's target, and print its findings."""
    found = read_target_or_build(spec, file, build, host, **options)
    return found if isinstance(found, Target) else found.target


def read_target_or_build(
    spec: tuple[str, ...],
    file: str | None = None,
    build: str | None = None,
    host: str | None = None,
    **options: "Unpack[ResolvingOptions]",
) -> Target | BuildConfig:
    if spec and (file or build):
        raise click.UsageError("Give either a SPEC, or -f FILE and --build NAME.")
    choices = choices_from(options, host)
    if not spec or (len(spec) == 1 and _is_file(spec[0])):
        return _from_file(choices, spec[0] if spec else file, build)
    if spec == (encoding.STDIN,):
        return _from_stdin(choices)
    return _from_text(choices, _joined(spec))


def _from_stdin(choices: Choices) -> Target | BuildConfig:
    name = documents.label(encoding.STDIN)
    try:
        text = encoding.read_text(encoding.STDIN)
        if "\n" not in text.strip():
            return _from_text(choices, text)
    except ConfigError as error:
        raise ConfigError(replace(finding, file=name) for finding in error.findings) from None
    return _from_document(choices, Document(name, text, documents.guess_syntax(text)))


def _from_text(choices: Choices, text: str) -> Target:
    target = whole_target(choices.context, text, choices.host)
    output.findings(target.findings)
    return target


def _is_file(word: str) -> bool:
    suffixes = (".json", ".jsonc", ".jsonl", ".toml", ".yaml", ".yml", ".lock")
    return word.lower().endswith(suffixes) and not re.search(r"\s-", word)


def _from_file(choices: Choices, file: str | None, build: str | None) -> Target | BuildConfig:
    try:
        file = file or nearest_file()
    except ConfigError as error:
        if build or error.findings[0].file:
            raise
        raise click.UsageError("Give a SPEC or -f FILE: no build file is here.") from None
    if documents.has_lines(file):
        return _chosen(loading.load(choices, file)[0], build)
    return _from_document(choices, documents.read(file), build)


def _from_document(
    choices: Choices, document: Document, build: str | None = None
) -> Target | BuildConfig:
    if build is None and loading.is_one_target(document):
        target = loading.target_in(choices, document)
        output.findings(target.findings)
        return target
    return _chosen(loading.load_document(choices, document, build)[0], build)


def _chosen(builds: dict[str, BuildConfig], name: str | None) -> BuildConfig:
    if name is None and len(builds) != 1:
        raise click.UsageError(f"Choose a build with --build. The file has {show(list(builds))}.")
    if name is not None and name not in builds:
        hint = one_of(name, builds, "The file")
        raise refusal("unknown-build", f"there is no build {show(name)}", hint)
    build = builds[next(iter(builds)) if name is None else name]
    output.findings(build.findings)
    return build


def _joined(words: tuple[str, ...]) -> str:
    """One option string, with the quotes put back that the shell took off."""
    first, *rest = (word.removeprefix(_MASK) for word in words)

    def quoted(word: str) -> str:
        name, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        if not re.search(r"\s", value):
            return word
        return name + equals + option_strings.quoted(value)

    return " ".join([first, *map(quoted, rest)])
