"""Seeded inputs for the benchmark. They stream, since a child's peak memory includes ours."""

import compileall
import json
import math
import random
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RECORDED = Path(__file__).resolve().parent.parent / "tests/data/tuning/db-0.27"

# Each architecture's triples, its CPUs, and extensions that any of them may be given.
_CPUS = [
    (
        "x86_64-linux-gnu x86_64-linux-musl x86_64-pc-windows-msvc",
        "nehalem sandybridge haswell broadwell skylake skylake-avx512 cascadelake icelake-server "
        "tigerlake alderlake sapphirerapids tremont znver1 znver2 znver3 znver4",
        "avx avx2 fma f16c bmi bmi2 lzcnt movbe aes sha gfni avxvnni avx512f avx512bw avx512vnni",
    ),
    (
        "aarch64-linux-gnu aarch64-linux-musl aarch64-linux-android",
        "cortex-a53 cortex-a55 cortex-a57 cortex-a72 cortex-a73 cortex-a76 cortex-a78 cortex-a510 "
        "cortex-a710 cortex-x1 cortex-x3 neoverse-n1 neoverse-n2 neoverse-v1 neoverse-v2 carmel",
        "neon dotprod i8mm bf16 fullfp16 fp16fml sve sve2 lse rcpc rdm crc aes sha2 sha3",
    ),
    (
        "armv7a-linux-gnueabihf armv7a-linux-musleabihf",
        "cortex-a5 cortex-a7 cortex-a8 cortex-a9 cortex-a12 cortex-a15 cortex-a17 krait",
        "neon vfp3 vfp4 fp16 d32 hwdiv hwdiv-arm dsp mp",
    ),
    (
        "riscv64-linux-gnu riscv64-linux-musl",
        "sifive-u54 sifive-u74 sifive-x280 sifive-p450 sifive-p670 spacemit-x60 veyron-v1",
        "v zba zbb zbc zbs zfh zfa zicond zicbom zicboz zvfh zvbb",
    ),
]
# Each kind of GPU, with the option that names its chip, and the chips.
_GPUS = [
    ("cuda", "arch", "sm_60 sm_61 sm_70 sm_75 sm_80 sm_86 sm_89 sm_90"),
    ("rocm", "mcpu", "gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101"),
    ("vulkan", "", ""),
    ("opencl", "", ""),
    ("metal", "", ""),
]
_VULKAN_TYPES = "float16 float64 int8 int16 int64 8bit_buffer 16bit_buffer"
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


def _cpu(rng: random.Random) -> dict[str, Any]:
    triples, cpus, features = (names.split() for names in rng.choice(_CPUS))
    return {
        "kind": "llvm",
        "mtriple": rng.choice(triples),
        "mcpu": rng.choice(cpus),
        "mattr": [f"+{name}" for name in sorted(rng.sample(features, rng.randint(1, 4)))],
    }


def _gpu(rng: random.Random) -> dict[str, Any]:
    """One in four has a host, but for Metal, which none of these systems has."""
    kind, option, chips = rng.choice(_GPUS)
    gpu: dict[str, Any] = {
        "kind": kind,
        "max_num_threads": rng.choice([64, 128, 256]),
        "max_shared_memory_per_block": rng.randint(8, 32) * 1024,
    }
    if option:
        gpu[option] = rng.choice(chips.split())
    if kind == "cuda":
        gpu["l2_cache_size_bytes"] = rng.randint(1, 96) * 2**19
    if kind == "vulkan":
        gpu |= {f"supports_{name}": rng.random() < 0.5 for name in _VULKAN_TYPES.split()}
    if kind != "metal" and rng.random() < 0.25:
        gpu["host"] = _cpu(rng)
    return gpu


def _different_targets(count: int) -> Iterator[dict[str, Any]]:
    """Every second one is a CPU. No two have the same hardware, the number of cores aside."""
    rng = random.Random(0)
    seen = bytearray(2**20)  # A set would grow, and show in the children's peak memory.
    made = 0
    while made < count:
        is_gpu = made % 2
        target = _gpu(rng) if is_gpu else _cpu(rng)
        mark = zlib.crc32(json.dumps(target).encode()) % len(seen)
        if not seen[mark]:
            seen[mark] = True
            made += 1
            yield target if is_gpu else {**target, "num-cores": rng.randint(1, 64)}


def targets(folder: Path, count: int) -> Path:
    path = folder / f"targets-{count}.jsonl"
    with path.open("w") as file:
        file.writelines(json.dumps(target) + "\n" for target in _different_targets(count))
    return path


def _inline_table(table: dict[str, Any]) -> str:
    pairs = []
    for key, value in table.items():
        written = _inline_table(value) if isinstance(value, dict) else json.dumps(value)
        pairs.append(f"{key} = {written}")
    return f"{{ {', '.join(pairs)} }}"


def builds(folder: Path, count: int) -> Path:
    """Every second build extends the one before it."""
    path = folder / f"builds-{count}.toml"
    with path.open("w") as file:
        for number, target in enumerate(_different_targets(count // 2)):
            file.write(f"[builds.a{number}]\ntarget = {_inline_table(target)}\n")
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
