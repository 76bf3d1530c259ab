"""The options that `build` and the commands after it share, and the batch that they stand for."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict, TypeVar

import click

from tvmreg.base.wording import show
from tvmreg.builds.assembling import Choices
from tvmreg.builds.choosing import Chosen, from_file, from_spec, require_current_lock
from tvmreg.builds.file_forms import nearest_file, nearest_file_if_any
from tvmreg.cli import output
from tvmreg.cli.commands import catalog, completing, json_option, tvm_option
from tvmreg.compiling.building import planned
from tvmreg.compiling.model_files import ModelFile
from tvmreg.compiling.other_tvms import other_tvm
from tvmreg.compiling.tasks import Outcome
from tvmreg.compiling.worker import Batch
from tvmreg.processes.cores import usable_cores

F = TypeVar("F", bound=Callable[..., object])


def _shapes(
    _: click.Context, __: click.Parameter, written: tuple[str, ...]
) -> dict[str, list[int]]:
    shapes: dict[str, list[int]] = {}
    for text in written:
        name, _equals, sizes = text.rpartition("=")
        words = re.split(r"\s*[,x]\s*", sizes.strip(" []()").rstrip(","))
        if not name or not all(re.fullmatch("[1-9][0-9]{0,17}", word) for word in words):
            raise click.BadParameter(f"expected INPUT=1,16 with positive sizes, got {show(text)}.")
        if name in shapes:
            raise click.BadParameter(f"the input {show(name)} is given twice.")
        shapes[name] = list(map(int, words))
    return shapes


class BuildOptions(TypedDict):
    """What `build_options` passes to a command."""

    model: str
    file: str | None
    names: tuple[str, ...]
    target: str | None
    executor: str | None
    tuning: str | None
    tvm: str | None
    shapes: dict[str, list[int]]
    out: str
    jobs: int | None
    force: bool
    locked: bool
    verbose: bool
    as_json: bool


_OPTIONS = (
    click.argument("model"),
    click.option(
        "-f", "--file", metavar="FILE", help="A build or lock file. By default, the nearest."
    ),
    click.option(
        "--build", "names", metavar="NAME", multiple=True, help="Only this build. May be repeated."
    ),
    click.option(
        "--target",
        metavar="SPEC",
        shell_complete=completing("kind", "tag"),
        help="Build for this target, in place of a build file.",
    ),
    click.option(
        "--executor",
        metavar="NAME",
        shell_complete=completing("executor"),
        help="The executor, in place of a build file. aot gives a C library and its header.",
    ),
    click.option(
        "--tuning", metavar="DIR", help="The folder of tuning records, in place of a build file."
    ),
    tvm_option,
    click.option(
        "--shape",
        "shapes",
        metavar="INPUT=1,16",
        multiple=True,
        callback=_shapes,
        help="Fix the open sizes of an ONNX or .pt2 model's input. May be repeated.",
    ),
    click.option("--out", metavar="DIR", default="dist", show_default=True, help="Where to write."),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1),
        help="How many builds run at once. By default, one per core.",
    ),
    click.option(
        "--force", is_flag=True, help="Build anew, and replace files that tvmreg did not write."
    ),
    click.option("--locked", is_flag=True, help="Fail if the lock file has drifted."),
    click.option("-v", "--verbose", is_flag=True, help="Show all that TVM and the tools print."),
    json_option,
)


def build_options(command: F) -> F:
    for decorate in reversed(_OPTIONS):
        command = decorate(command)
    return command


def batch_for(options: BuildOptions, is_for_tuning: bool = False) -> tuple[Batch, Sequence[str]]:
    """With the names of all the chosen builds, in their order."""
    if not options["out"]:
        raise click.BadParameter("it is empty. Write . for this folder.", param_hint="--out")
    with output.failing_with_json(options["as_json"], {"builds": []}):
        file = ModelFile.named(options["model"], options["shapes"])
        with ThreadPoolExecutor(1) as pool:  # A large model is hashed while builds are resolved.
            hashing = pool.submit(file.content)
            chosen = _chosen(options)
        content = hashing.result()
    tasks, unplanned = planned(
        catalog(), chosen.builds, options["out"], options["force"], is_for_tuning
    )
    refused = [Outcome(name, None, "failed", why) for name, why in chosen.refused.items()]
    jobs = options["jobs"] or usable_cores()
    return Batch(catalog(), file, content, tasks, [*refused, *unplanned], jobs), chosen.names


def _chosen(options: BuildOptions) -> Chosen:
    file, names, target = options["file"], options["names"], options["target"]
    given = {"executor": options["executor"], "tuning": options["tuning"]}
    locked, keys = options["locked"], {key: each for key, each in given.items() if each is not None}
    choices = Choices.of(catalog(), tvm=options["tvm"])
    # A lock pins what was resolved without a look at the machine.
    if not locked and (installed := other_tvm(catalog())):
        choices = choices.built_by(installed)
    if target is not None:
        if file or locked:
            raise click.UsageError(
                "--target stands in for a build file. Leave out -f and --locked."
            )
        return from_spec(choices, {"target": target, **keys}, names)
    file = file or (nearest_file() if locked or names else nearest_file_if_any())
    if file is None:
        return from_spec(choices, {"target": choices.context.tvm.default("kind"), **keys}, names)
    for key in keys:
        raise click.UsageError(f"--{key} goes with --target. In {file}, write the key {key}.")
    chosen = from_file(choices, file, names)
    if locked:
        require_current_lock(catalog(), file, chosen, whole=not names)
    return chosen
