"""With checks off, tvmreg exports what real TVM exports."""

import json
import random

import pytest

import tvmreg
from tvmreg.base.releases import NEWEST
from tvmreg.bridge.reflection.forked import ask_each
from tvmreg.bridge.relax_types import _TypeReader
from tvmreg.bridge.tvm_targets import to_plain
from tvmreg.signatures import from_json, parse

from helpers import ROOT, python, succeeded
from random_targets import KINDS, RELEASE, TAGS, random_target

# In 0.25 these had the key arm_cpu.
CHANGED_TAGS = {25: {name for name in TAGS if name.startswith("riscv/")}}
_FROM_THE_MACHINE = {"cuda": "arch", "nvptx": "mcpu", "rocm": "mcpu", "llvm": "mtriple"}


def less_the_machine(theirs, ours):
    """TVM's export without the values that it took from this machine."""
    theirs = dict(theirs)
    option = _FROM_THE_MACHINE.get(theirs["kind"])
    if option not in ours and not (option == "mtriple" and "mcpu" in ours):
        theirs.pop(option, None)
    if "host" in theirs and "host" in ours:
        theirs["host"] = less_the_machine(theirs["host"], ours["host"])
    if "devices" in theirs:
        pairs = zip(theirs["devices"], ours["devices"], strict=True)
        theirs["devices"] = [less_the_machine(*pair) for pair in pairs]
    return theirs


def assert_parity(tvm, specs):
    """Returns how many both accept."""

    def ask(items):
        return ask_each(lambda spec: to_plain(tvm.target.Target(spec)), items)

    def assert_same(answer, ours, spec):
        assert not answer.error, (spec, answer.error)
        theirs = less_the_machine(answer.value, ours)
        # As text, since Python holds 1 and True equal.
        assert json.dumps(ours, sort_keys=True) == json.dumps(theirs, sort_keys=True), spec

    exports = []
    for spec, answer in zip(specs, ask(specs), strict=True):
        if answer.error:
            with pytest.raises(tvmreg.ConfigError):
                tvmreg.target(spec, checks=False, tvm=f"0.{RELEASE}")
        else:
            exports.append(tvmreg.target(spec, checks=False, tvm=f"0.{RELEASE}").export())
            assert_same(answer, exports[-1], spec)
    for export, answer in zip(exports, ask(exports), strict=True):
        assert_same(answer, export, export)
    return len(exports)


def tags_of(tvm):
    """Those that the installed release has as the newest has them."""
    return sorted(set(tvm.target.list_tags()) - CHANGED_TAGS.get(RELEASE, set()))


def test_every_tag_in_both_forms(tvm):
    names = tags_of(tvm)
    assert len(TAGS) == 287
    assert set(names) == set(TAGS) or RELEASE != NEWEST
    assert assert_parity(tvm, [*names, *({"tag": name} for name in names)]) == 2 * len(names)


def test_random_targets_of_every_kind(tvm):
    rng = random.Random(2027)
    specs = [random_target(rng, kind) for kind in KINDS for _ in range(40)]
    specs += [random_target(rng) for _ in range(3400)]
    absent = TAGS.keys() - set(tags_of(tvm))
    specs = [spec for spec in specs if not any(name in repr(spec) for name in absent)]
    assert assert_parity(tvm, specs) > 3400


def test_to_tvm_fits_the_installed_release(tvm):
    for release in ("0.19", "0.27"):
        real = tvmreg.target("webgpu", "llvm -mtriple=wasm32-wasi", tvm=release).to_tvm()
        assert ("max_shared_memory_per_block" in real.attrs) == (RELEASE >= 27)


def test_tvm_reads_back_every_repaired_tag(tvm):
    assert (
        assert_parity(tvm, [tvmreg.target(name, tvm=f"0.{RELEASE}").export() for name in TAGS])
        == 287
    )


def test_what_kills_tvm_is_refused(tvm):
    words = ["armeabi", "armfoo", "aarch64eb", "arm64x86", "armebv7eb"]
    assert assert_parity(tvm, [{"kind": "llvm", "mtriple": f"{w}-linux"} for w in words]) == 0


def test_kinds_have_tvms_options_types_keys_and_devices(tvm):
    assert sorted(KINDS) == sorted(tvm.target.Target.list_kinds())
    for name, entry in KINDS.items():
        theirs = tvm.target.Target(name).kind
        ours = tvmreg.target(name).kind
        assert ours.default_device_type == theirs.default_device_type
        assert ours.default_keys == tuple(theirs.default_keys)
        types = {
            key: text.replace("target.Target", "target")
            .replace("Array<", "list[")
            .replace(">", "]")
            for key, text in theirs.options.items()
            if key != "kind"
        }
        assert {k: o.type_name for k, o in entry.shape(RELEASE).options.items()} == types


@pytest.mark.skipif(RELEASE != NEWEST, reason="the tags are those of the newest release")
def test_the_recorded_tags_are_the_wheels(tvm, tmp_path):
    succeeded(python(ROOT / "scripts/generate_tags.py", tmp_path / "tags.json"))
    recorded = ROOT / "tvmreg/builtin/data/tags.json"
    assert (tmp_path / "tags.json").read_text() == recorded.read_text()


def test_a_real_target_is_a_spec(tvm):
    real = tvm.target.Target({"kind": "composite", "devices": ["nvidia/jetson-orin-nano"]})
    assert tvmreg.target(real, checks=False, tvm=f"0.{RELEASE}").export() == to_plain(real)


def test_a_kernel_runs(tvm):
    import numpy as np

    a = tvm.te.placeholder((64,), name="a")
    b = tvm.te.compute((64,), lambda i: tvm.te.exp(a[i]) + 1, name="b")
    target = tvmreg.target({"kind": "llvm", "opt_level": "2"}).to_tvm()
    assert target.attrs["opt-level"] == 2
    kernel = tvm.tirx.build(tvm.te.create_prim_func([a, b]), target=target)
    values = np.linspace(-2, 2, 64, dtype="float32")
    result = tvm.runtime.tensor(np.zeros_like(values))
    kernel(tvm.runtime.tensor(values), result)
    np.testing.assert_allclose(result.numpy(), np.exp(values) + 1, rtol=1e-5)


def test_signatures_become_the_installed_releases_classes(tvm):
    text = '(Tensor((n, 4), "int8"), Tuple(Prim("int64"), Tensor), Object) -> Shape([n + 1])'
    real = parse(text).to_tvm()
    assert type(real).__name__ == ("FuncType" if RELEASE > 25 else "FuncStructInfo")
    assert from_json(_TypeReader().read(real)) == parse(text)
    assert "infer_by" in parse('Callable(derive_func="by_ty_args")').to_tvm().derive_func.name
