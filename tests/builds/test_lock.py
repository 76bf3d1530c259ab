import json
import os
import shutil

import pytest

import tvmreg
from tvmreg import TargetKindDef
from tvmreg.builds.lock_drift import drift
from tvmreg.builds.lock_writing import lock_of

from helpers import DATA, PI, ROOT, npu, refused, registry_with, run, run_json

VENDOR_FILE = {
    "builds": {
        "npu": {"target": {"kind": "npu", "host": PI}, "functions": {"f": {"target": "npu"}}},
        "fat": {"target": {"kind": "cuda", "arch": "sm_80", "code": ["sm_90"]}, "runtime": "rt"},
        "bare": {"target": "bare"},
    }
}


def vendor(sram=256):
    return registry_with(
        npu().def_option("sram", int, sram).set_lowering(lambda c: PI).set_attr("RelayToTIR", abs),
        npu("bare"),
        TargetKindDef("cuda").def_option("code", list[str]),
        runtimes=[tvmreg.RuntimeDef("rt")],
    )


def vendor_lock(folder, registry):
    (folder / "vendor.json").write_text(json.dumps(VENDOR_FILE))
    builds = registry.load("vendor.json")
    return builds, lock_of(registry.catalog, builds)


@pytest.fixture
def locked(folder):
    shutil.copy(ROOT / "docs/example/tvmreg.toml", folder)
    assert run("lock").exit_code == 0
    return folder / "tvmreg.lock"


def test_a_lock_is_sorted_stable_and_gives_the_same_builds(locked):
    text = locked.read_text()
    assert text == json.dumps(json.loads(text), indent=2, sort_keys=True) + "\n"
    assert (run("lock").exit_code, locked.read_text()) == (0, text)
    builds, again = tvmreg.load(), tvmreg.load(locked)
    assert {n: b.export() for n, b in again.items()} == {n: b.export() for n, b in builds.items()}
    assert again["mcu"].target.features.has_mve is True
    assert again["mcu"].workspace_memory_pools == builds["mcu"].workspace_memory_pools
    assert run("validate", locked).exit_code == 0


def test_a_lock_of_format_1_opens_whole():
    builds = tvmreg.load(DATA / "format-1.lock")
    stored = json.loads((DATA / "format-1.lock").read_text())["builds"]
    for name, entry in stored.items():
        assert (builds[name].export(), builds[name].fingerprint) == (
            entry["config"],
            entry["fingerprint"],
        )
        assert builds[name].target.lower().export() == entry["lowered"][0]


def test_check_shows_what_drifted(locked):
    assert run("lock", "--check").exit_code == 0
    source, before = locked.with_suffix(".toml"), locked.read_text()
    source.write_text(source.read_text().replace("512 KiB", "1 MiB").replace("pi-static", "static"))
    result = run("lock", "--check", "--json")
    assert (result.exit_code, locked.read_text()) == (1, before)
    assert [tuple(change.values()) for change in json.loads(result.stdout)["changes"]] == [
        ("mcu", "workspace_memory_pools[0].size_hint_bytes", 524288, 1048576),
        ("pi-static", "", "present", None),
        ("static", "", None, "present"),
    ]
    assert "524288" in run("lock", "--check").stdout
    locked.unlink()
    assert "Run `tvmreg lock`" in run("lock", "--check").stderr


def test_a_plugins_upgrade_drifts_only_if_a_value_does(folder):
    same, changed = vendor(), vendor(512)
    builds, old = vendor_lock(folder, same)
    old["builds"]["npu"]["plugins"]["acme"] = "0.9"
    assert drift(same.catalog, old, builds) == []
    changes = drift(changed.catalog, old, changed.load("vendor.json"))
    assert {"build": "npu", "path": "target[0].sram", "old": 256, "new": 512} in [
        change.as_json() for change in changes
    ]


def test_a_lock_needs_no_plugins_until_a_pass_must_run(folder, tvm):
    builds, lock = vendor_lock(folder, vendor())
    assert all(list(entry["plugins"]) == ["acme"] for entry in lock["builds"].values())
    (folder / "tvmreg.lock").write_text(json.dumps(lock))
    again = tvmreg.load("tvmreg.lock")
    assert again == builds
    for name in ("npu", "fat"):
        assert again[name].target.lower() == builds[name].target.lower()
    assert again["npu"].tvm_kwargs()["target"].features.sram == 256
    assert again["npu"].functions["f"]["target"].lower().kind.name == "llvm"
    assert refused(again["bare"].target.lower)[0].code == "no-lowering"
    assert len(again["fat"].apply(tvm.IRModule()).functions) == 0
    assert "acme" in refused(again["npu"].apply, tvm.IRModule())[0].message
    assert vendor().load("tvmreg.lock")["npu"].target.kind.attrs["RelayToTIR"] is abs


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"lock_version": 1', '"lock_version": 2', "Upgrade"),
        ('"lock_version": 1', '"other": 1', "no lock file"),
        ("524288", "524289", "fingerprint"),
        ('"kinds"', '"sorts"', "damaged"),
        ('"host": {}', '"host": {"(lowering)": "x"}', "damaged"),
        ('"builds": {', '<<<<<<< HEAD\n"builds": {', "JSON"),
    ],
)
def test_a_damaged_lock_is_refused(locked, old, new, said):
    locked.write_text(locked.read_text().replace(old, new))
    assert said in str(refused(tvmreg.load, locked)[0])
    assert run("lock", "--check").exit_code == 1


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_lock(locked, monkeypatch, failure):
    def fail(_):
        raise failure

    locked.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    assert (run("lock").exit_code, locked.read_text()) == (
        1 if isinstance(failure, OSError) else 130,
        "old",
    )
    assert sorted(os.listdir()) == ["tvmreg.lock", "tvmreg.toml"]


def test_a_lock_keeps_its_mode_and_survives_a_bad_build_file(locked):
    locked.chmod(0o640)
    assert "orin" in run_json("lock", "--json")["builds"]
    before = locked.read_text()
    locked.with_suffix(".toml").write_text('[builds.a]\ntarget = "cdua"')
    assert run("lock").exit_code == 1
    assert (locked.stat().st_mode & 0o777, locked.read_text()) == (0o640, before)


def test_drift_from_a_new_repair_is_explained(folder):
    """The lock is as a release without the repair wrote it."""
    build = '[builds.pi]\ntarget = "arm/rasp4b"\n'
    (folder / "tvmreg.toml").write_text(build + 'ignore = ["short-triple"]')
    run("lock")
    (folder / "tvmreg.toml").write_text(build)
    assert tvmreg.load("tvmreg.lock")["pi"].target.attrs["mtriple"] == "armv8l-linux-gnueabihf"
    result = run("lock", "--check")
    assert (result.exit_code, "The rule short-triple now sets mtriple." in result.stdout) == (
        1,
        True,
    )
    changes = json.loads(run("lock", "--check", "--json").stdout)["changes"]
    assert {change["repaired_by"] for change in changes} == {"short-triple"}
