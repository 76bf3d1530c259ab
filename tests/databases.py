"""Tuning databases for tests, made from the recorded one."""

import json

from helpers import DATA

RECORDED = DATA / "tuning/db-0.27"
WORKLOADS, RECORDS = "database_workload.json", "database_tuning_record.json"


def lines(name, folder=RECORDED):
    return (folder / name).read_text("utf-8").splitlines()


def records(folder=RECORDED):
    return [json.loads(line) for line in lines(RECORDS, folder)]


def record(line=1, **parts):
    """A recorded line, with other parts: workload, trace, run_secs, target or args."""
    workload, rest = records()[line - 1]
    whole = dict(zip(("trace", "run_secs", "target", "args"), rest, strict=True))
    return [parts.pop("workload", workload), list({**whole, **parts}.values())]


def write(folder, records, workloads=None):
    """Each file from its bytes, or from lines that are text or data."""
    folder.mkdir(parents=True)
    for name, given in ((RECORDS, records), (WORKLOADS, workloads or lines(WORKLOADS))):
        if not isinstance(given, bytes):
            texts = (x if isinstance(x, str) else json.dumps(x, ensure_ascii=False) for x in given)
            given = "".join(f"{text}\n" for text in texts).encode()
        (folder / name).write_bytes(given)
    return folder


def load_in_tvm(folder):
    from tvm.s_tir.meta_schedule.database import JSONDatabase

    return JSONDatabase(work_dir=str(folder), allow_missing=False)
