"""What all commands share: loading on demand, the registry, and one way to fail."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Any

import click

from tvmreg.base.findings import ConfigError
from tvmreg.base.releases import choose, names_a_profile
from tvmreg.base.wording import describe_error, did_you_mean, printable, sentences
from tvmreg.catalog.catalog import Catalog
from tvmreg.cli import output
from tvmreg.registry import Registry
from tvmreg.tvms.choice import Tvm

# Each command's module. Only the one that runs is imported.
_MODULES = {
    "bench": "bench",
    "build": "build",
    "db": "db",
    "describe": "describe",
    "detect": "detect",
    "diff": "diff",
    "explain": "explain",
    "flags": "flags",
    "inspect": "artifacts",
    "learn": "learn",
    "list-builds": "list_builds",
    "list-executors": "listings",
    "list-plugins": "listings",
    "list-runtimes": "listings",
    "list-tags": "listings",
    "list-targets": "listings",
    "lock": "lock",
    "migrate": "migrate",
    "new-plugin": "new_plugin",
    "resolve": "resolve",
    "runs-on": "artifacts",
    "schema": "schema",
    "select": "artifacts",
    "signature": "signature",
    "tune": "tune",
    "validate": "validate",
    "verify": "verify",
}


def _set_debug(context: click.Context, _: click.Parameter, debug: bool) -> None:
    if debug and not context.meta.get("debug"):
        import logging

        context.meta["debug"] = True
        logger, handler = logging.getLogger("tvmreg"), logging.StreamHandler()
        logger.setLevel(logging.DEBUG)
        logger.addHandler(handler)
        context.find_root().call_on_close(lambda: logger.removeHandler(handler))


DEBUG = click.Option(
    ["--debug"], is_flag=True, expose_value=False, callback=_set_debug, help="Show tracebacks."
)


def _release(context: click.Context, _: click.Parameter, release: str | None) -> str | None:
    if names_a_profile(release):
        context.meta["profile"] = release
        return release
    try:
        return None if release is None else f"0.{choose(release)}"
    except ConfigError as error:
        raise click.BadParameter(f"{error.findings[0].message}. {error.findings[0].hint}") from None


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
tvm_option = click.option(
    "--tvm",
    metavar="TVM",
    callback=_release,
    help='The TVM to write for: a release such as 0.19, the path of a profile, or "installed".',
)


@contextmanager
def _quoting_safely() -> Iterator[None]:
    """click's messages quote arguments whole and raw."""
    try:
        yield
    except click.ClickException as error:
        lines = (printable(line, 1000) for line in error.message.split("\n"))
        vars(error).update(message="\n".join(lines))
        raise


@contextmanager
def _interruptible() -> Iterator[None]:
    """click would exit 1, which says that the config is bad."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo("\nInterrupted.", err=True)
        raise click.exceptions.Exit(130) from None


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _interruptible(), _quoting_safely():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _interruptible(), _quoting_safely():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            near = did_you_mean(cmd_name, _MODULES)
            ctx.fail(sentences(f"No such command '{printable(cmd_name)}'.", near))
        module = import_module(f"tvmreg.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


class Command(click.Command):
    """Ends each failure with a message and status 1, and keeps plugins' prints off stdout."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(DEBUG)

    def invoke(self, ctx: click.Context) -> None:
        ctx.meta["stdout"] = sys.stdout
        try:
            with redirect_stdout(sys.stderr):
                super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except ConfigError as error:
            output.findings(error.findings)
            ctx.exit(1)
        except Exception as error:
            if ctx.meta.get("debug"):
                raise
            if isinstance(error, OSError):
                message = ": ".join(map(str, filter(None, [error.filename, error.strerror])))
            elif isinstance(error, MemoryError):
                message = "out of memory"
            else:
                message = f"a bug in tvmreg: {describe_error(error)}. --debug shows where."
            raise click.ClickException(printable(message or str(error), 1000)) from None


def catalog(context: click.Context | None = None) -> Catalog:
    """With a profile after --tvm, it is that TVM's. Raises ConfigError if that cannot be read."""
    meta = (context or click.get_current_context()).meta
    if "catalog" not in meta:
        meta["catalog"] = Registry().catalog
        if meta.get("debug"):
            _show_failures(meta["catalog"])
    found: Catalog = meta["catalog"]
    return Tvm.of(found, meta.get("profile")).catalog


def release_in(tvm: str | None) -> int | None:
    """The release that --tvm names, or that its profile is closest to."""
    return None if tvm is None else Tvm.of(catalog(), tvm).release


def _show_failures(catalog: Catalog) -> None:
    for plugin in catalog.plugins:
        if plugin.error:
            trace = plugin.traceback or plugin.error
            click.echo(f"The plugin {plugin.name} failed:\n{trace}", err=True)


def names_of(catalog: Catalog, role: str) -> Collection[str]:
    """The names of a role's definitions, or for `code` the finding codes."""
    return catalog.codes() if role == "code" else catalog.table(role)


def completing(*roles: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """A completer of these sorts of name. click leaves the matching to it."""

    def complete(context: click.Context, _: click.Parameter, start: str) -> list[str]:
        try:
            names = {name for role in roles for name in names_of(catalog(context), role)}
        except ConfigError:
            return []
        return sorted(name for name in names if name.startswith(start))

    return complete
