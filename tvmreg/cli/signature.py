"""The signature command."""

import re

import click

from tvmreg import signatures
from tvmreg.builds.functions import signature_of
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, json_option
from tvmreg.files.json_text import loads
from tvmreg.signatures.calls import derive, provably_differ


def _read(text: str) -> signatures.StructInfo:
    is_json = text.lstrip().startswith("{")
    return signatures.from_json(loads(text)) if is_json else signatures.parse(text)


@click.command(cls=Command)
@click.argument("function", metavar="NAME-OR-TEXT", shell_complete=completing("function"))
@click.argument("args", metavar="[ARG]...", nargs=-1)
@click.option("--ty-arg", "ty_args", multiple=True, help="A type that the call states.")
@click.option("--lenient", is_flag=True, help="Let conflicting dimensions through, as TVM does.")
@json_option
def signature(
    function: str, args: tuple[str, ...], ty_args: tuple[str, ...], lenient: bool, as_json: bool
) -> None:
    """Show a function's signature, or check a call of it.

    Give the name of a function that a plugin declares, or a signature as text. Each ARG is the type
    of an argument, such as 'Tensor((2, 3), "float32")'. With ARGs, it prints the type of the
    result.
    """
    declared = catalog().functions
    info: signatures.StructInfo
    if function in declared:
        info = signature_of(declared[function])
    elif re.fullmatch(r"[\w.+-]+", function) and not function[0].isupper():
        raise unknown_name(catalog(), {"function": declared}, function, ())
    else:
        info = _read(function)
    if args or ty_args:
        differ = None if lenient else provably_differ
        info = derive(info, tuple(map(_read, args)), tuple(map(_read, ty_args)), differ)
    if as_json:
        output.as_json(info.to_json())
    else:
        output.echo(str(info))
