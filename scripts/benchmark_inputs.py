"""Seeded inputs for the benchmark. They stream, since a child's peak memory includes ours."""

import compileall
import json
import math
import random
import re
import shutil
from pathlib import Path
from typing import Any

RECORDED = Path(__file__).resolve().parent.parent / "tests/data/tuning/db-0.27"

_CPUS = [
    (
        "x86_64-linux-gnu",
        "haswell skylake-avx512 znver3 znver4 sapphirerapids",
        "avx2 fma f16c bmi2",
    ),
    ("aarch64-linux-gnu", "cortex-a53 cortex-a76 neoverse-v1 neoverse-n2", "dotprod i8mm sve bf16"),
    ("armv7a-linux-gnueabihf", "cortex-a7 cortex-a9 cortex-a15", "neon vfp4 hwdiv"),
    ("riscv64-linux-gnu", "sifive-u74 sifive-x280 spacemit-x60", "zba zbb zbs v"),
]
_GPUS: list[dict[str, Any]] = [
    *({"kind": "cuda", "arch": f"sm_{number}"} for number in (75, 80, 86, 89, 90)),
    *({"kind": "rocm", "mcpu": name} for name in ("gfx90a", "gfx942")),
    *({"kind": kind} for kind in ("vulkan", "opencl", "metal")),
]
_PLUGIN = """
from tvmreg import TagDef
from tvmreg import TargetKindDef
from tvmreg import hookimpl

@hookimpl
def tvmreg_target_kinds():
    yield TargetKindDef("NAME").set_default_device_type(12).def_option("lanes", int, 4, minimum=1)

@hookimpl
def tvmreg_tags():
    yield TagDef("NAME/devkit", {"kind": "NAME", "lanes": 8})
"""


def _target(number: int, rng: random.Random) -> dict[str, Any]:
    """Every second one is a CPU. No two are the same."""
    if number % 2:
        threads = rng.choice([64, 128, 256])
        return {**rng.choice(_GPUS), "max_num_threads": threads, "model": f"card-{number}"}
    triple, cpus, features = rng.choice(_CPUS)
    return {
        "kind": "llvm",
        "mtriple": triple,
        "mcpu": rng.choice(cpus.split()),
        "mattr": [f"+{name}" for name in rng.sample(features.split(), rng.randrange(3))],
        "num-cores": rng.randint(1, 64),
        "model": f"board-{number}",
    }


def targets(folder: Path, count: int) -> Path:
    rng, path = random.Random(0), folder / f"targets-{count}.jsonl"
    with path.open("w") as file:
        file.writelines(json.dumps(_target(number, rng)) + "\n" for number in range(count))
    return path


def builds(folder: Path, count: int) -> Path:
    """Every second build extends the one before it."""
    rng, path = random.Random(0), folder / f"builds-{count}.toml"
    with path.open("w") as file:
        for number in range(0, count, 2):
            pairs = (f"{k} = {json.dumps(v)}" for k, v in _target(number // 2, rng).items())
            file.write(f"[builds.a{number}]\ntarget = {{ {', '.join(pairs)} }}\n")
            file.write(f'[builds.b{number}]\nextends = "a{number}"\nruntime.system-lib = true\n')
    return path


def plugins(folder: Path, count: int) -> Path:
    site = folder / f"plugins-{count}"
    for name in (f"npu{number}" for number in range(count)):
        about = site / f"{name}-1.0.dist-info"
        about.mkdir(parents=True)
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (about / "entry_points.txt").write_text(f"[tvmreg]\n{name} = {name}\n")
        (site / f"{name}.py").write_text(_PLUGIN.replace("NAME", name))
    compileall.compile_dir(site, quiet=1)
    return site


def database(folder: Path, count: int) -> Path:
    """Trials on the recorded workloads, as MetaSchedule makes them: no two have the same trace.

    Those for tensor cores are left out: TVM would spend half a minute importing their intrinsics.
    """
    rng, path = random.Random(0), folder / f"database-{count}"
    path.mkdir(exist_ok=True)
    shutil.copyfile(RECORDED / "database_workload.json", path / "database_workload.json")
    lines = (RECORDED / "database_tuning_record.json").read_text().splitlines()
    recorded = [line for line in lines if "wmma" not in line]
    seen: set[int] = set()
    with (path / "database_tuning_record.json").open("w") as file:
        while len(seen) < count:
            workload, (trace, _, target, args) = json.loads(_renumbered(rng.choice(recorded), rng))
            _decide_anew(trace, rng)
            if (mark := hash(json.dumps(trace))) not in seen:
                seen.add(mark)
                timings = [rng.uniform(1e-5, 1e-3) for _ in range(3)]
                record = [workload, [trace, timings, target, args]]
                file.write(json.dumps(record, separators=(",", ":")) + "\n")
    return path


def _renumbered(line: str, rng: random.Random) -> str:
    """One counter names all variables, so each further block or loop renames those after it."""
    start, shift = rng.randrange(40), rng.randrange(32)

    def renamed(found: re.Match[str]) -> str:
        number = int(found[2])
        return f'"{found[1]}{number + shift if number >= start else number}"'

    return re.sub(r'"([blv])([0-9]+)"', renamed, line)


def _decide_anew(trace: list[Any], rng: random.Random) -> None:
    """New tile sizes and choices, and new values where postprocessing writes a choice out."""
    rows, decisions = trace
    # A sampled location counts the loops that are longer than 1, so other tiles would move it.
    may_tile_anew = all(rows[at][0] != "SampleComputeLocation" or to < 0 for at, to in decisions)
    for pair in decisions:
        kind, _, attrs, _ = rows[pair[0]]
        if kind == "SampleCategorical":
            pair[1] = rng.randrange(len(attrs[0]))
        elif kind == "SamplePerfectTile" and may_tile_anew:
            pair[1] = _tiles(math.prod(pair[1]), len(pair[1]), rng)
    for _, inputs, attrs, _ in rows:
        if attrs == ["pragma_auto_unroll_max_step"]:
            inputs[1] = rng.choice([16, 64, 512, 1024])


def _tiles(length: int, count: int, rng: random.Random) -> list[int]:
    """Each prime factor of the length goes to one of so many tiles."""
    tiles = [1] * count
    for factor in range(2, length + 1):
        while length % factor == 0:
            length //= factor
            tiles[rng.randrange(count)] *= factor
    return tiles
