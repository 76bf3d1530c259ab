"""The learn command."""

import os

import click

from tvmreg.base.findings import ConfigError, Finding
from tvmreg.base.wording import counted
from tvmreg.cli import output
from tvmreg.cli.commands import Command, json_option
from tvmreg.files.writing import folders_for, replace_file
from tvmreg.tvms import learning
from tvmreg.tvms.profile import VERSION_KEY, Profile, as_text


@click.command(cls=Command)
@click.option("--python", metavar="PATH", help="The Python that has TVM. By default, this one.")
@click.option("--import", "module", metavar="MODULE", help="The module that is, or brings, TVM.")
@click.option("--out", metavar="FILE", required=True, help="Where to write, as in fork.json.")
@json_option
def learn(python: str | None, module: str | None, out: str, as_json: bool) -> None:
    """Record an installed TVM, such as a fork, in a profile.

    The profile lists the kinds, tags and CPUs of that TVM. To check targets against it, give its
    path to --tvm, or under the key tvm in a build file.
    """
    with output.failing_with_json(as_json, {"file": None}):
        _refuse_to_lose(out)
        profile, findings = learning.learn(python, module)
        with folders_for(out):
            replace_file(out, as_text(profile))
    if as_json:
        facts = {"file": out, "version": profile["version"], "release": profile["release"]}
        output.as_json({**facts, "findings": list(map(output.fields, findings))})
    else:
        output.findings(findings)
        output.say(f"Wrote {out}: {_summary(profile)}.")


def _summary(profile: Profile) -> str:
    llvm = profile["llvm"]
    parts = [counted(len(profile["kinds"]), "kind"), counted(len(profile["tags"]), "tag")]
    if llvm:
        parts.append(f"LLVM {llvm['version']} with {counted(len(llvm['backends']), 'backend')}")
    return f"TVM {profile['version']}, like {profile['release']}, has {', '.join(parts)}"


def _refuse_to_lose(path: str) -> None:
    if not os.path.isfile(path) or os.path.getsize(path) == 0:
        return
    # A profile that a merge has damaged is just what one learns anew.
    with open(path, "rb") as file:
        is_profile = f'"{VERSION_KEY}"'.encode() in file.read(2**24)
    if not is_profile:
        message, hint = "this is no profile, so it is left alone", "Give --out another name."
        raise ConfigError([Finding("foreign-file", "error", message, hint, file=path)])
