"""What a release offered stays. Additions pass, and removals and changes fail.

Each folder beside this file is one release, as scripts/record_release.py recorded it.
"""

import json

import pytest

import tvmreg

import models
import record_release
from helpers import plugin, run

# Fingerprints that changed because the old config gave a wrong result. Each row is the spec as
# fingerprints.json has it, the new fingerprint, and the reason. A failure prints the first two.
SHORT_TRIPLE = "LLVM overlooked the system, and used another calling convention"
NEWER_CPU = "LLVM lacks the CPU, and built code without floats"
CORRECTED = [
    ("android/arm64-v8a --tvm 0.27", "915ce1bdf1c5ac04", SHORT_TRIPLE),
    ("arm/beagleai --tvm 0.27", "9f59588b6aea2872", SHORT_TRIPLE),
    ("arm/mate10 --tvm 0.27", "219cecf0f8f84919", SHORT_TRIPLE),
    ("arm/pixel2 --tvm 0.27", "cd637ca8e965760a", SHORT_TRIPLE),
    ("arm/pynq --tvm 0.27", "9a7fa3a2c3d07d90", SHORT_TRIPLE),
    ("arm/rasp3b --tvm 0.27", "a81f1b689fe72b7f", SHORT_TRIPLE),
    ("arm/rasp4b --tvm 0.27", "42bbe786161bad45", SHORT_TRIPLE),
    ("arm/stm32mp1 --tvm 0.27", "d8affb3dd263f4a8", SHORT_TRIPLE),
    ("google/tensor-g3 --tvm 0.27", "28f19453943d456b", SHORT_TRIPLE),
    ("nvidia/h200 --tvm 0.27", "28f3f3e81eaf16ab", "the driver reports 60 MiB of L2 cache, not 50"),
    ("qcom/snapdragon-8-elite --tvm 0.27", "bc71f71f3c382d68", SHORT_TRIPLE),
    ("qcom/snapdragon-8-elite-opencl --tvm 0.27", "5ce75fb92b35f37a", SHORT_TRIPLE),
    ("qcom/snapdragon-8-gen-2 --tvm 0.27", "42ea91c711f59f55", SHORT_TRIPLE),
    ("qcom/snapdragon-8-gen-2-opencl --tvm 0.27", "e856decb47394c83", SHORT_TRIPLE),
    ("qcom/snapdragon-8-gen-3 --tvm 0.27", "e5a6b2771deb313b", SHORT_TRIPLE),
    ("qcom/snapdragon-8-gen-3-opencl --tvm 0.27", "f18a4e77ef7004ac", SHORT_TRIPLE),
    ("raspberry-pi/zero-2-w-armhf --tvm 0.27", "9542dd508e0db6d6", SHORT_TRIPLE),
    ("riscv/spacemit-k3 --tvm 0.27", "107daec52e9a5612", NEWER_CPU),
    ("llvm -mtriple=i686-linux-gnu -mcpu=pentium4 --tvm 0.10", "a4fe17e4569d730b", SHORT_TRIPLE),
    ("llvm -mtriple=i686-linux-gnu -mcpu=pentium4 --tvm 0.14", "a4fe17e4569d730b", SHORT_TRIPLE),
    ("llvm -mtriple=i686-linux-gnu -mcpu=pentium4 --tvm 0.19", "a4fe17e4569d730b", SHORT_TRIPLE),
    ("llvm -mtriple=i686-linux-gnu -mcpu=pentium4 --tvm 0.22", "a4fe17e4569d730b", SHORT_TRIPLE),
    ("llvm -mtriple=i686-linux-gnu -mcpu=pentium4 --tvm 0.25", "a4fe17e4569d730b", SHORT_TRIPLE),
    ("llvm -mtriple=i686-linux-gnu -mcpu=pentium4 --tvm 0.27", "a4fe17e4569d730b", SHORT_TRIPLE),
]
# The needs that a release's artifacts have gained. Their manifests state TVM's version elsewhere.
ADDED_NEEDS = {"0.2.0": {"tvm": "0.27.0.post1"}}

RELEASES = sorted(path.parent for path in record_release.FOLDER.glob("*/python.json"))
POSITIONAL = ("positional_only", "positional_or_keyword")


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def read(path):
    return json.loads(path.read_text())


def broken_calls(old, new):
    """The parameters that make a call fail, or mean something else, now."""
    broken = []
    by_name = {row[0]: row for row in new}
    positional = [row[0] for row in new if row[1] in POSITIONAL]
    for index, (name, kind, *default) in enumerate(old):
        if kind.startswith("var_"):
            kept = any(row[1] == kind for row in new)
        elif name not in by_name:
            kept = False
        else:
            _, new_kind, *new_default = by_name[name]
            in_place = kind not in POSITIONAL or positional[index : index + 1] == [name]
            same_default = not default or new_default == default
            kept = in_place and same_default and new_kind in (kind, "positional_or_keyword")
        if not kept:
            broken.append(name)
    for name, kind, *default in new:
        is_new = all(row[0] != name for row in old)
        if is_new and not default and not kind.startswith("var_"):
            broken.append(name)
    return broken


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        (lambda a, b=1, *, c=2: 0, []),
        (lambda a=0, b=1, c=2, d=3, **more: 0, []),
        (lambda a, b=1: 0, ["c"]),
        (lambda a, b=2, *, c=2: 0, ["b"]),
        (lambda a, *, b=1, c=2: 0, ["b"]),
        (lambda a, d=0, b=1, *, c=2: 0, ["b"]),
        (lambda a, /, b=1, *, c=2: 0, ["a"]),
        (lambda a, b=1, *, c=2, d: 0, ["d"]),
    ],
)
def test_only_a_change_that_breaks_calls_counts(now, broken):
    old = record_release.parameters(lambda a, b=1, *, c=2: 0)
    assert broken_calls(old, record_release.parameters(now)) == broken


def test_the_records_are_found():
    assert RELEASES[0].name == "0.1.0"


def test_public_names_members_and_parameters_stay(release):
    old, new = read(release / "python.json"), record_release.python_api()
    assert sorted(old.keys() - new.keys()) == []
    changed = {}
    for name, was in old.items():
        if isinstance(was, list) and isinstance(new[name], list):
            if broken := broken_calls(was, new[name]):
                changed[name] = broken
        elif was != new[name]:
            changed[name] = new[name]
    assert changed == {}


@pytest.mark.parametrize(
    "traits",
    [
        {"default": 1, "choices": [1, 2], "minimum": 1, "maximum": 2, "doc": "Some."},
        {"default_factory": int, "unit": "bytes", "since": "0.12", "until": "0.27"},
        {"required": True, "validator": bool, "respell": int, "renamed_from": "old"},
        {"type": str, "pattern": "a+"},
    ],
)
def test_the_traits_of_options_stay(traits):
    kind = tvmreg.TargetKindDef("npu")
    assert kind.def_option("size", **{"type": int, **traits}) is kind


def test_commands_and_flags_stay(release):
    new = record_release.commands()
    for command, words in read(release / "commands.json").items():
        assert sorted(set(words) - set(new[command])) == [], command


def test_hooks_stay(release):
    hooks = {name.removeprefix("tvmreg_"): [] for name in read(release / "names.json")["hooks"]}
    assert tvmreg.Registry(plugins=[plugin(**hooks)]).plugins[-1].error is None


@pytest.mark.slow
def test_finding_codes_stay(release):
    codes = read(release / "names.json")["codes"]
    assert [code for code in codes if run("describe", code).exit_code] == []


def test_fingerprints_stay_unless_a_wrong_result_was_corrected(release):
    expected = read(release / "fingerprints.json")
    expected.update({spec: new for spec, new, _ in CORRECTED if spec in expected})
    registry = record_release.registry()
    changed = []
    for spec, fingerprint in expected.items():
        now = record_release.fingerprint(registry, spec)
        if now != fingerprint:
            changed.append((spec, now))
    assert not changed, "\n".join(map(repr, changed))


def test_each_correction_changes_a_recorded_fingerprint_and_says_why():
    recorded = [read(folder / "fingerprints.json") for folder in RELEASES]
    for spec, new, reason in CORRECTED:
        assert reason
        assert any(old.get(spec, new) != new for old in recorded), spec


@pytest.mark.parametrize("with_plugins", [False, True])
def test_the_lock_opens_whole(release, with_plugins):
    registry = record_release.registry() if with_plugins else tvmreg.Registry(plugins=[])
    builds = registry.load(release / "tvmreg.lock")
    stored = read(release / "tvmreg.lock")["builds"]
    assert list(builds) == list(stored)
    for name, entry in stored.items():
        build = builds[name]
        assert (build.export(), build.fingerprint) == (entry["config"], entry["fingerprint"])
        for target, lowered in zip(build.targets, entry["lowered"], strict=True):
            assert lowered is None or target.lower().export() == lowered


def recorded_files():
    tables = (folder / "files.json" for folder in RELEASES)
    return [table.parent / name for table in tables if table.exists() for name in read(table)]


def test_manifests_device_files_and_profiles_are_recorded():
    assert {"x86.so", "wasm.tar", "device.json", "profile.json"} <= {
        path.name for path in recorded_files()
    }


@pytest.mark.parametrize("path", recorded_files(), ids=lambda p: f"{p.parent.name}/{p.name}")
def test_a_stored_file_opens_whole(path):
    expected = read(path.parent / "files.json")[path.name]
    if "needs" in expected:
        expected["needs"] = ADDED_NEEDS.get(path.parent.name, {}) | expected["needs"]
    assert record_release.opened(record_release.registry(), path) == expected
    if "build" in expected:  # An artifact needs none of the plugins that made it.
        assert record_release.opened(tvmreg.Registry(plugins=[]), path) == expected


@pytest.mark.parametrize(
    "path",
    [path for path in recorded_files() if path.stem in ("x86", "pi")],
    ids=lambda p: f"{p.parent.name}/{p.name}",
)
def test_a_stored_library_is_still_verified_kernel_by_kernel(tvm, tool, path):
    for name in ("qemu-aarch64", "qemu-x86_64"):
        tool(name)
    mod = models.parse(read_model())
    assert models.loud(tvmreg.artifact(path).build.verify(mod, path)) == []
    other = models.parse(read_model().replace("R.matmul(x, w)", "R.matmul(x, -w)"))
    assert models.loud(tvmreg.artifact(path).build.verify(other, path))[0][0] == "wrong-result"


def read_model():
    text = (record_release.FOLDER / "model.py").read_text()
    return text[text.index("@I.ir_module") :]
