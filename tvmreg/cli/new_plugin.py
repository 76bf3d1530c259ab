"""The new-plugin command."""

import re
from pathlib import Path
from string import Template

import click

from tvmreg.cli import output
from tvmreg.cli.commands import Command, json_option
from tvmreg.files.writing import new_folder
from tvmreg.registry import Registry

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "src/$module/__init__.py",
    "test_plugin.py": "tests/test_plugin.py",
}


@click.command("new-plugin", cls=Command)
@click.argument("name")
@json_option
def new_plugin(name: str, as_json: bool) -> None:
    """Write a working plugin project into ./NAME.

    The project declares one kind, which is named after it: tvmreg-acme-npu declares acme_npu.
    """
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9._-]{0,60}[A-Za-z0-9])?", name):
        raise click.BadParameter("use letters, digits and dashes, as in tvmreg-acme-npu.")
    kind = re.sub(r"[-_.]+", "_", name.lower()).removeprefix("tvmreg_")
    if kind == "tvmreg" or kind in Registry(plugins=[]).catalog.kinds:
        raise click.ClickException(f"{kind} is built in. Choose another name.")
    words = {"name": name, "kind": kind, "module": f"tvmreg_{kind}"}
    files = {Template(to).substitute(words): source for source, to in _FILES.items()}
    with new_folder(name) as scratch:
        for file, source in files.items():
            path = Path(scratch, file)
            template = Path(__file__).with_name("plugin_template") / f"{source}.template"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(template.read_text("utf-8")).substitute(words), "utf-8")
    if as_json:
        output.as_json({**words, "files": [str(Path(name, file)) for file in files]})
        return
    output.echo(f"Wrote {name}, with the kind {kind}. Try it:\n")
    output.echo(f"  pip install -e './{name}[test]'\n  tvmreg resolve {kind}/devkit --lower")
    output.echo(f"  pytest {name}")
