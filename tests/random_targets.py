"""Seeded targets of every kind that the schemas accept, with no care for sense."""

from importlib import metadata

import tvmreg
from tvmreg.base.releases import NEWEST, minor
from tvmreg.llvm import STOCK

# The release of the installed TVM, since the parity tests also run beside older ones.
RELEASE = next((minor(d.version) for d in metadata.distributions(name="apache-tvm")), NEWEST)
CATALOG = tvmreg.Registry(plugins=[]).catalog
KINDS = {n: e for n, e in CATALOG.kinds.items() if e.releases.has(RELEASE)}
TAGS = {name: tag.definition.config for name, tag in CATALOG.tags.items()}

_ARM_WORDS = ["arm", "armeb", *(f"arm{v}" for v in STOCK.arm_versions())]
_ARM_WORDS += ["armv7eb", "armebv8a", "armv99", "thumbv7em", "thumbv8m.main"]
_AARCH64_WORDS = ["aarch64"] * 4 + ["aarch64_be", "arm64", "arm64e", "arm64_32", "arm64v8"]
_SYSTEMS = ["linux-gnu", "unknown-linux-gnueabihf", "none-eabi", "apple-darwin", "pc-windows-msvc"]
_TELLING = [
    "neon",
    "sve",
    "sve2",
    "sme",
    "sme2",
    "dotprod",
    "i8mm",
    "fullfp16",
    "fp-armv8",
    "v8.4a",
]
_WORDS = ["cpu", "gpu", "arm_cpu", "mali", "cuda", "", "two words", "café"]


def cpu_options(rng):
    name = rng.choice(["aarch64", "aarch64", "arm", "arm", "x86", "riscv"])
    words = {"aarch64": _AARCH64_WORDS, "arm": _ARM_WORDS, "x86": ["x86_64"], "riscv": ["riscv64"]}
    odd_cpus = ["", "nosuch", "cortex-m55+nomve", "cortex-m7+nodsp", "cortex-m23", "cortex-a72"]
    features = [*rng.sample(list(STOCK.features(name)), 8), *_TELLING, "nosuch", "nodsp", "nomve"]

    def flag():
        return rng.choice(["+", "+", "+", "-", "-", ""]) + rng.choice(features)

    return {
        "mtriple": f"{rng.choice(words[name])}-{rng.choice(_SYSTEMS)}",
        "mcpu": rng.choice(list(STOCK.cpus(name)) if rng.random() < 0.85 else odd_cpus),
        "mattr": [rng.choice([flag(), f"{flag()},{flag()}"]) for _ in range(rng.randrange(4))],
    }


def _value(rng, option, depth):
    if option.type is tvmreg.Target:
        return random_target(rng, depth=depth + 1)
    if option.choices:
        return rng.choice(option.choices)
    if option.pattern:
        sm = ["sm_50", "sm_86", "sm_90a", "sm_", "sm_8.6"]
        return rng.choice(sm if "sm" in option.pattern else ["gfx90a", "gfx1100:xnack-"])
    if option.type is bool:
        return rng.choice([True, False, 0, 1])
    if option.type is int:
        low, high = option.minimum or 0, option.maximum or 2**40
        return rng.choice([low, high, rng.randint(low, min(high, 1024))])
    return "-print-after-all" if option.name == "cl-opt" else rng.choice(_WORDS)


def random_target(rng, kind=None, depth=0):
    kind = kind or rng.choice([*KINDS, *["llvm"] * 10])
    tags = [name for name, config in TAGS.items() if config["kind"] == kind]
    if rng.random() < 0.05:
        return rng.choice([kind, *tags])
    spec = {"tag": rng.choice(tags)} if tags and rng.random() < 0.2 else {"kind": kind}
    cpu = cpu_options(rng) if kind in ("llvm", "c") else {}
    for name, option in KINDS[kind].shape(RELEASE).options.items():
        skipped = name in spec or (option.type is tvmreg.Target and depth > 1)
        if skipped or rng.random() > (0.75 if name in cpu or name == "devices" else 0.25):
            continue
        if name in cpu:
            spec[name] = cpu[name]
        elif name == "from_device":
            spec[name] = -1
        elif option.is_list:
            spec[name] = [_value(rng, option, depth) for _ in range(rng.randrange(4))]
        else:
            spec[name] = _value(rng, option, depth)
    if rng.random() < 0.15:
        name = rng.choice(["has_sve", "has_dsp", "is_test", "mine", "a.b"])
        spec[f"feature.{name}"] = rng.choice([True, False, 7, 0.5, "x", [1, 2], {"a": "b"}])
    return spec
