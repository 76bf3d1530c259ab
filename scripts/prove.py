"""Run scripts/operators.py with `tvmreg verify`, on every CPU tag or on generated targets.

With no arguments it writes docs/reference/proven-tags.md. That needs tvmreg[build], tvmreg-boards,
qemu and the C libraries that docs/verifying.md names. The exit status is 1 if any target is wrong.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import tvmreg
from tvmreg.llvm import STOCK

PAGE = Path(__file__).parent.parent / "docs/reference/proven-tags.md"
TRIPLES = (
    "x86_64-linux-gnu i686-linux-gnu aarch64-linux-gnu aarch64-linux-gnu riscv64-linux-gnu "
    "armv6-linux-gnueabihf armv7a-linux-gnueabihf thumbv7a-linux-gnueabihf armv8a-linux-gnueabihf "
    "armv5te-linux-gnueabi armv7a-linux-gnueabi"
)
PAIRED = "x86_64-linux-gnu aarch64-linux-gnu armv7a-linux-gnueabihf riscv64-linux-gnu"
INTRODUCTION = """\
# Proven tags

`python scripts/prove.py` writes this page. For each CPU tag of TVM and of tvmreg-boards, it runs
[`tvmreg verify`](../verifying.md) on [a broad set of operators](../../scripts/operators.py).
The operators are casts among 13 data types, integer and float arithmetic, libm, reductions,
convolutions, products, and loops with vectors and threads. No tag was run on its own hardware.
A tag that brings the executor `aot` runs only the function `layers`, whose sizes are fixed.

This run had {qemu}, on a machine with the CPU `{cpu}`.

`--generated N` tries seeded targets that pass `validate --strict`, in place of the tags. On a few
of those LLVM crashes, and the build is `failed`. That was seen on 32-bit Arm, for a vector's square
root with `fullfp16` and for MVE, and on RISC-V for `andes-ax45mpv` with `-zfinx`.
"""

Spec = Mapping[str, Any]
Row = dict[str, Any]


def verify(
    targets: Mapping[str, Spec | str], *arguments: str, executor: str | None = None
) -> dict[str, Row]:
    """Each target's row of `tvmreg verify --json`. With aot, only the layers are run."""
    import numpy as np
    import tvm

    import operators

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mod = operators.model()
        if executor == "aot":
            builder = tvm.relax.BlockBuilder()
            operators.layers(builder)
            mod = builder.get()
        (folder / "model.json").write_text(tvm.ir.save_json(mod))
        keys = {"executor": executor} if executor else {}
        builds = {f"b{n}": {"target": spec, **keys} for n, spec in enumerate(targets.values())}
        (folder / "builds.json").write_text(json.dumps({"builds": builds}))
        command = [sys.executable, "-m", "tvmreg", "verify", "model.json", "-f", "builds.json"]
        command += ["--json", *arguments]
        for place, array in ({} if executor == "aot" else operators.inputs()).items():
            np.save(folder / f"{place}.npy", array)
            command += ["--input", f"{place}={place}.npy"]
        limited = {"TVMREG_TIME_LIMIT": "300", **os.environ}  # LLVM hangs on some targets.
        ended = subprocess.run(command, cwd=folder, env=limited, stdout=subprocess.PIPE)
    rows = json.loads(ended.stdout)["builds"]
    for row in rows:
        # A rule refuses these operators for some targets, such as float16 for wasm's simd128.
        if has_error(row, "unsupported-dtype"):
            row["status"] = "refused"
    return dict(zip(targets, rows, strict=True))


def has_error(row: Row, code: str) -> bool:
    return any((f["severity"], f["code"]) == ("error", code) for f in row["findings"])


def reason(row: Row) -> str:
    said = [f for f in row["findings"] if f["severity"] == "error" or f["code"] == "not-run"]
    return str(said[0]["message"]) if said else f"on {row['ran_on']}"


def tags_by_code() -> dict[str, list[str]]:
    """The CPU tags, by the options that shape their code, as JSON."""
    found = defaultdict(list)
    for name in tvmreg.tags():
        target = tvmreg.target(name)
        if target.kind.name == "llvm":
            options = (target.host or target).export()
            code = {k: v for k, v in options.items() if k == "kind" or re.match("m(?!odel)", k)}
            found[json.dumps(code)].append(name)
    return found


def verify_tags(tags: Mapping[str, list[str]]) -> dict[str, Row]:
    """Each with its tag's executor, but without the pools, which this model would overflow."""
    groups: dict[str, dict[str, Spec]] = defaultdict(dict)
    for code, names in tags.items():
        groups[tvmreg.build_config(names[0]).executor.name][code] = json.loads(code)
    return {
        code: row
        for executor, targets in groups.items()
        for code, row in verify(targets, executor=executor).items()
    }


def generated(seed: int) -> Iterator[Spec]:
    """Targets that pass `validate --strict`, with any CPU and a few flags."""
    choose = random.Random(seed)
    while True:
        triple = choose.choice(TRIPLES.split())
        generic = STOCK.cpu(triple)
        assert generic
        family = generic.architecture.family
        features = sorted(STOCK.features(family))
        counted = sorted(generic._replace(features=frozenset(features)).instructions)
        flags = [
            choose.choice("++-") + choose.choice(choose.choice([features, counted]))
            for _ in range(choose.randrange(4))
        ]
        mcpu = choose.choice(sorted(STOCK.cpus(family)))
        spec = {"kind": "llvm", "mtriple": triple, "mcpu": mcpu, "mattr": flags}
        if all(finding.severity == "note" for finding in tvmreg.check(spec)):
            yield spec


def try_pairs(seed: int, count: int) -> bool:
    """Run `count` targets of each triple as each other. False if a yes of `runs-on` was wrong."""
    counts: Counter[tuple[str, str]] = Counter()
    for triple in PAIRED.split():
        of_triple = (spec for spec in generated(seed) if spec["mtriple"] == triple)
        specs = {json.dumps(spec): spec for spec in islice(of_triple, count)}
        with tempfile.TemporaryDirectory() as out:
            for device in specs:
                for spec, row in verify(specs, "--on", device, "--out", out).items():
                    answer: str = tvmreg.runs_on(spec, device).answer
                    status = "not built" if has_error(row, "compile-failed") else row["status"]
                    counts[answer, status] += 1
                    if answer == "yes" and status in ("wrong", "failed", "not built"):
                        print(f"{status}: {spec} on {device}: {reason(row)}")
    for (answer, status), number in sorted(counts.items()):
        print(f"{answer}, {status}: {number}")
    return not counts["yes", "wrong"] + counts["yes", "failed"]


def page(rows: Mapping[str, Row], tags: Mapping[str, list[str]]) -> str:
    qemu = tvmreg.run_program(["qemu-aarch64", "--version"]).split()[2]
    cpu = tvmreg.target("llvm -mcpu=native").attrs.get("mcpu", "generic")
    lines = [INTRODUCTION.format(qemu=f"qemu {qemu}", cpu=cpu)]
    titles = {"right": "Right", "wrong": "Wrong", "failed": "Not built", "not-run": "Not run"}
    titles["refused"] = "Refused for these operators"
    for status, title in titles.items():
        groups: dict[str, list[str]] = defaultdict(list)
        for code, row in rows.items():
            if row["status"] == status:
                groups[reason(row)] += tags[code]
        if groups:
            count = sum(map(len, groups.values()))
            lines += [f"## {title}: {count} tags", "", "| tags | how |", "| --- | --- |"]
            for why, names in sorted(groups.items()):
                lines.append(f"| {', '.join(f'`{name}`' for name in sorted(names))} | {why} |")
            lines.append("")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", type=int, metavar="N", help="try N targets, not the tags")
    parser.add_argument("--pairs", type=int, metavar="N", help="hold runs-on to N by N runs")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore", tvmreg.ConfigWarning)
    if given.pairs:
        sys.exit(not try_pairs(given.seed, given.pairs))
    if given.generated:
        rows = verify({json.dumps(s): s for s in islice(generated(given.seed), given.generated)})
    else:
        tags = tags_by_code()
        rows = verify_tags(tags)
        PAGE.write_text(page(rows, tags))
    for spec, row in rows.items():
        if row["status"] != "right":
            print(f"{row['status']}: {spec}: {reason(row)}")
    counts = Counter(row["status"] for row in rows.values())
    print(dict(counts))
    sys.exit(bool(counts["wrong"] + counts["failed"]))


if __name__ == "__main__":
    main()
