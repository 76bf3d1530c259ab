"""The db commands, on MetaSchedule's tuning databases."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import click

from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError, Finding
from tvmreg.base.wording import counted, sentences, series
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, json_option, release_in, tvm_option
from tvmreg.cli.reports import PlacedFindings, format_option, report, strict_option
from tvmreg.files.documents import placed
from tvmreg.files.writing import new_folder
from tvmreg.model.target import Target
from tvmreg.tuning.db import rewriting
from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.groups import RecordGroup, grouped
from tvmreg.tuning.db.recorded_targets import Recorded
from tvmreg.tuning.db.records import Record
from tvmreg.tuning.trace import read_trace

# For each reason to drop something, the noun to count and the words after it.
_REASONS = {
    "slower_records": ("slower record", ""),
    "repeated_records": ("repeated record", ""),
    "repeated_workloads": ("repeated workload", ""),
    "records_of_other_targets": ("record", "of other targets"),
    "workloads_without_records": ("workload", "without records"),
    "damaged_lines": ("damaged line", ""),
    "records_of_damaged_workloads": ("record", "of damaged workloads"),
}
_FOLDER = click.Path(readable=False)
_out_option = click.option(
    "--out", required=True, metavar="DIR", type=_FOLDER, help="A new or empty folder to write."
)
_skip_option = click.option(
    "--skip-damaged", is_flag=True, help="Leave out damaged lines, instead of stopping."
)


@click.group()
def db() -> None:
    """Check, read, merge and prune tuning databases.

    A database is a folder with database_workload.json and database_tuning_record.json.
    """


@db.command(cls=Command)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=_FOLDER)
@click.option("--replay", is_flag=True, help="Ask TVM whether each trace fits its workload.")
@strict_option
@format_option
@tvm_option
@json_option
def check(
    folders: tuple[str, ...], replay: bool, strict: bool, form: str, tvm: str | None, as_json: bool
) -> None:
    """Report every damaged line.

    With --tvm, it is an error if that release cannot load the database.
    """
    databases = [
        Database(catalog(), folder, True, release_in(tvm)) for folder in dict.fromkeys(folders)
    ]

    summaries: list[str] = []

    def found() -> PlacedFindings:
        size = sum(database.size() for database in databases)
        with output.progress(2 * size if replay else size) as advance:
            for database in databases:
                yield from ((f, None) for f in database.scan(advance) if isinstance(f, Finding))
                if database.workloads.numbered:
                    summaries.append(_summary(database))
                if replay and database.records:
                    from tvmreg.tuning.db.replaying import Replay

                    replayed = Replay(database)
                    yield from ((finding, None) for finding in replayed.findings(advance))
                    summaries.append(f"TVM replayed {replayed.fitting} of them.")

    report(found(), "json" if as_json else form, strict, lambda: sentences(*summaries))


def _summary(database: Database) -> str:
    workloads = counted(len(database.workloads.originals), "workload")
    version = database.workloads.version
    writer = f", written by TVM {version}" if version else ""
    return f"{counted(database.records, 'sound record')} of {workloads}{writer}."


@contextmanager
def _reading(databases: list[Database], damage_is_fine: bool) -> Iterator[rewriting.RecordSource]:
    """A function that gives a database's records, and prints its findings."""

    def read(database: Database) -> Iterator[Record]:
        for item in database.scan(advance):
            if isinstance(item, Record):
                yield item
            else:
                passes = damage_is_fine and not database.is_beyond_help
                output.findings([replace(item, severity="warning") if passes else item])
        if database.is_beyond_help:
            raise click.exceptions.Exit(1)
        if database.damaged_lines and not damage_is_fine:
            damaged = counted(database.damaged_lines, "damaged line")
            raise click.ClickException(
                f"Nothing was written. To leave out {damaged}, pass --skip-damaged."
            )

    with output.progress(sum(database.size() for database in databases)) as advance:
        yield read


@db.command(cls=Command)
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option(
    "--record", "line", metavar="LINE", type=click.IntRange(1), help="Print this line's trace."
)
@json_option
def show(folder: str, line: int | None, as_json: bool) -> None:
    """Show best times by workload and target, or one record as Python."""
    database = Database(catalog(), folder)
    if line:
        _show_record(database, line, as_json)
        return
    with _reading([database], True) as read:
        groups = grouped(database, read(database), 1, distinct=False)
    targets = {group.target.fingerprint: group.target for group in groups}
    labels = {mark: target.label(catalog()) for mark, target in targets.items()}
    unused = sorted(set(database.workloads.originals.values()) - {g.workload for g in groups})
    if as_json:
        rows = [_facts(group, labels[group.target.fingerprint]) for group in groups]
        version = database.workloads.version or None
        output.as_json({"tvm": version, "groups": rows, "workloads_without_records": unused})
        return
    header = ["workload", "records", "timed", "best", "line", "fingerprint", "target", "arguments"]
    output.table(header, (_cells(group, labels[group.target.fingerprint]) for group in groups))
    if unused:
        output.paragraph(f"Workloads without records: {series(map(str, unused), 'and')}.")
    output.echo(_summary(database), err=True)


def _about(recorded: Recorded) -> Table:
    target = recorded.target.export() if recorded.target else recorded.table
    return {"target": target, "fingerprint": recorded.fingerprint or None}


def _facts(group: RecordGroup, label: str) -> Table:
    best = group.best[0]
    return {
        "workload": group.workload,
        "args": group.args,
        **_about(group.target),
        "records": group.records,
        "timed": group.timed,
        "best_seconds": best.seconds,
        "line": best.line,
        "label": label,
    }


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds >= 1:
        return f"{seconds:.4g} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.4g} ms"
    return f"{seconds * 1e6:.4g} us"


def _cells(group: RecordGroup, label: str) -> list[str]:
    best = group.best[0]
    args = (f"{arg.dtype}[{','.join(map(str, arg.shape))}]" for arg in group.args or ())
    return [
        str(group.workload),
        str(group.records),
        str(group.timed),
        _time(best.seconds),
        str(best.line),
        group.target.fingerprint[:8],
        label,
        " ".join(args),
    ]


def _show_record(database: Database, line: int, as_json: bool) -> None:
    """Only this line's findings matter, and those on the workloads."""
    record, findings = None, []
    with output.progress(database.size()) as advance:
        for item in database.scan(advance, line):
            if isinstance(item, Record):
                record = record or item
            else:
                findings.append(item)
    if record is None:
        if all(finding.severity != "error" for finding in findings):
            message = f"there is no record on line {line}"
            hint = "Lines count from 1. Without --record, the table has each group's best line."
            findings.append(
                Finding("unknown-record", "error", message, hint, file=database.record_file)
            )
        raise ConfigError(findings)
    output.findings(replace(finding, severity="warning") for finding in findings)
    try:
        trace = read_trace(catalog(), record.parts.trace)
    except ConfigError as error:
        raise ConfigError(placed(error.findings, database.record_file, line)) from None
    python = trace.as_python()
    if as_json:
        _, timings, _, args = record.parts
        facts = {"line": line, "workload": record.workload, "args": args, **_about(record.target)}
        output.as_json({**facts, "run_secs": timings, "trace": trace.as_json(), "python": python})
    else:
        output.echo("".join(f"{text}\n" for text in python), newline=False)


@db.command(cls=Command)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=_FOLDER)
@_out_option
@_skip_option
@json_option
def merge(folders: tuple[str, ...], out: str, skip_damaged: bool, as_json: bool) -> None:
    """Join databases of one TVM release, without repeats.

    Two workloads are the same if their graphs are, or if they have the same hash, sorts of node,
    constants and block names. Two records are the same if all their parts are, timings included.
    """
    databases = [Database(catalog(), folder) for folder in folders]
    _rewrite(databases, out, skip_damaged, as_json, partial(rewriting.merge, databases))


@db.command(cls=Command)
@click.argument("folder", metavar="DIR", type=_FOLDER)
@_out_option
@click.option("--top", default=1, type=click.IntRange(1), help="How many to keep. By default 1.")
@click.option(
    "--target",
    "spec",
    metavar="SPEC",
    shell_complete=completing("kind", "tag"),
    help="Keep only this target: a spec, or a fingerprint as show prints it.",
)
@_skip_option
@json_option
def prune(
    folder: str, out: str, top: int, spec: str | None, skip_damaged: bool, as_json: bool
) -> None:
    """Keep the best records for each workload and target.

    Where none has a timing, all are kept.

    Records rank by their mean time, and failed runs come last. A target that does not resolve
    counts as one of its own, which a --target of its kind keeps. Workloads that are left without
    records are dropped.
    """
    only: Target | str | None = spec
    if spec is not None and not re.fullmatch("[0-9a-f]{6,64}", spec):
        from tvmreg.cli.specs import read_target  # It brings all that reads build files.

        only = read_target(
            (spec,), tvm=None, no_checks=False, complete=False, ignore=("unset-triple",)
        )
    database = Database(catalog(), folder)
    _rewrite([database], out, skip_damaged, as_json, partial(rewriting.prune, database, top, only))


def _rewrite(
    databases: list[Database],
    out: str,
    skip_damaged: bool,
    as_json: bool,
    write: Callable[[rewriting.RecordSource, str], rewriting.Tally],
) -> None:
    with new_folder(out) as scratch, _reading(databases, skip_damaged) as read:
        tally = write(read, scratch)
    if as_json:
        counts = {"workloads": tally.workloads, "records": tally.records}
        output.as_json({"out": out, **counts, "dropped": tally.dropped})
        return
    kept = f"{counted(tally.records, 'record')} of {counted(tally.workloads, 'workload')}"
    dropped = []
    for reason, number in tally.dropped.items():
        if number:
            noun, rest = _REASONS[reason]
            dropped.append(sentences(counted(number, noun), rest))
    output.say(f"Wrote {kept} to {out}. Dropped {series(dropped or ['nothing'], 'and')}.")
