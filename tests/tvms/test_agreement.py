"""With the installed TVM's profile, tvmreg agrees with that TVM. It runs beside each TVM in CI."""

import os
import random
import re
from collections import Counter

import pytest

import tvmreg
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.reflection.finding import registry_of
from tvmreg.bridge.reflection.forked import ask
from tvmreg.llvm import STOCK
from tvmreg.tvms.learning import learn_installed

pytestmark = pytest.mark.heavy

COUNT = int(os.environ.get("TVMREG_TEST_TARGETS", "60"))
TRIPLES = {
    "x86": "x86_64-unknown-linux-gnu",
    "aarch64": "aarch64-unknown-linux-gnu",
    "arm": "armv7a-unknown-linux-gnueabihf",
    "riscv": "riscv64-unknown-linux-gnu",
    "powerpc": "powerpc64le-unknown-linux-gnu",
}
# The codes that say "this TVM lacks it". The other errors are about the hardware.
LACKS = {"missing-codegen", "not-in-release", "unknown-cpu", "unknown-feature", "unknown-option"}
SAMPLES = {"bool": True, "int": 64, "str": "a", "list": ["a"], "list[str]": ["a"], "dict": {"a": 1}}
# What has no code generator in any TVM.
HOLDERS = {"composite", "ext_dev", "test", "hybrid"}


@pytest.fixture(scope="module")
def real():
    try:
        return load_tvm()
    except ImportError:
        if os.environ.get("CI"):
            raise
        pytest.skip("needs a TVM")


def complaint(real, config):
    """Why the real TVM cannot take a config, or None. It may crash, so it is asked in a child."""
    registry = registry_of(real)

    def use():
        target = real.target.Target(config)
        kind, names = config["kind"], registry.list_global_func_names()
        is_ours = kind in tvmreg.kinds(tvm="0.19") or kind in tvmreg.kinds()
        if is_ours and kind not in HOLDERS and f"target.build.{kind}" not in names:
            raise LookupError("no code generator")
        llvm = {"llvm": config, "hexagon": {"kind": "llvm", "mtriple": "hexagon--"}}.get(kind)
        if kind in ("nvptx", "rocm"):
            llvm = {"kind": "llvm", **{key: str(target.attrs[key]) for key in ("mtriple", "mcpu")}}
        if llvm:
            create = registry.get_global_func("codegen.LLVMModuleCreate")
            create(str(real.target.Target(llvm)), "module")

    answer = ask(use)
    ignored = re.search("not a recognized (processor|feature)|is not valid in", answer.log)
    return answer.error or (ignored and ignored[0]) or None


def generated():
    """CPUs and features of this LLVM and of ours, and options of this TVM and of other ones."""
    profile, chance = learn_installed(), random.Random(1)
    backends = profile["llvm"]["backends"] if profile["llvm"] else {}
    kinds = {**tvmreg.kinds(tvm="0.19"), **tvmreg.kinds()}
    yield from ({"kind": name} for name in sorted({*kinds, *profile["kinds"]}))
    for _ in range(COUNT):
        family = chance.choice([*TRIPLES, "x86"])
        learned = backends.get(family, {})
        cpus = chance.choice([learned.get("cpu_features"), ["znver6"], None, None])
        config = {"kind": "llvm", "mtriple": TRIPLES[family]}
        config["mcpu"] = chance.choice(sorted(cpus or STOCK.cpus(family)))
        if chance.random() < 0.4:
            features = chance.choice([learned.get("implies"), None]) or STOCK.features(family)
            config["mattr"] = ["+" + chance.choice(sorted(features))]
        yield config
    for name, facts in profile["kinds"].items():
        declared = tvmreg.kinds().get(name)
        for option, learned in facts["options"].items():
            is_new = option not in (declared.options if declared else ())
            if is_new and learned.get("type") in SAMPLES:
                yield {"kind": name, option: SAMPLES[learned["type"]]}
    yield {"kind": "llvm", "jit": "orcjit"}
    yield {"kind": "llvm", "vector-width": 256}
    yield {"kind": "cuda", "arch": "sm_80", "code": ["sm_80"]}


def test_it_accepts_what_this_tvm_takes_and_calls_lacking_only_what_it_lacks(real):
    verdicts, disagreements = Counter(), []
    for config in generated():
        findings = tvmreg.check(config, tvm="installed")
        codes = {finding.code for finding in findings if finding.severity == "error"}
        if not codes:
            verdicts["accepted"] += 1
            if why := complaint(real, tvmreg.target(config, tvm="installed").export()):
                disagreements.append(("accepted", config, why))
        elif codes <= LACKS:
            verdicts["lacking"] += 1
            if not complaint(real, config):
                disagreements.append(("refused", config, findings))
        else:
            verdicts["against the hardware"] += 1
    print(dict(verdicts))
    assert not disagreements
    assert min(verdicts["accepted"], verdicts["lacking"]) >= 5


def test_each_tag_gives_this_tvms_own_values(real):
    compared = 0
    for name in learn_installed()["tags"]:
        ours = tvmreg.target(name, tvm="installed", checks=False)
        theirs = tvmreg.target(real.target.Target(name), tvm="installed", checks=False)
        assert ours.keys == theirs.keys, name
        assert ours.attrs.items() <= theirs.attrs.items(), name
        compared += 1
    assert compared > 100


def test_to_tvm_gives_this_tvms_target(real):
    made = tvmreg.target({"kind": "c", "mcpu": "cortex-m4"}, tvm="installed").to_tvm()
    assert isinstance(made, real.target.Target)
    assert made.attrs["mcpu"] == "cortex-m4"
