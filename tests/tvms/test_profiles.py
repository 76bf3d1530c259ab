import json
import pickle
import shutil
from pathlib import Path

import pytest

import tvmreg
from tvmreg import CpuDef, DeviceType, TargetKindDef

from helpers import errors, python, refused, registry_with, run, run_json, succeeded, summary

RECORDED = Path(__file__).parent / "profiles"
ARM = "llvm -mtriple=aarch64-linux-gnu"


def test_a_forks_kind_option_and_tag_need_no_plugin(saved):
    target = tvmreg.target("acme/devkit", tvm=saved())
    assert target.export() == {"kind": "acme_npu", "tag": "", "keys": ["acme"], "banks": 8}
    assert (target.device_type, target.lower()) == (12, target)
    assert tvmreg.target("acme_npu", tvm=Path(saved())).attrs["banks"] == 4
    cuda = tvmreg.target("cuda -arch=sm_80 -cluster=2", tvm=saved()).lower()
    assert (cuda.attrs["cluster"], cuda.attrs["max_num_threads"]) == (2, 512)
    assert "acme_npu" in tvmreg.kinds(tvm=saved())
    assert "acme/devkit" in tvmreg.tags(tvm=saved())
    assert "acme_npu" not in tvmreg.kinds()


@pytest.mark.parametrize(
    ("spec", "code", "words"),
    [
        ("metal", "not-in-release", "the TVM of acme.json has no kind metal"),
        ("llvm -jit=mcjit", "not-in-release", "has no option jit"),
        ("vulkan", "missing-codegen", "no code generator for vulkan"),
        (
            "llvm -mtriple=riscv64-linux-gnu -mcpu=sifive-u74",
            "missing-codegen",
            "backend for riscv",
        ),
        ("rocm -mcpu=gfx90a", "missing-codegen", "backend for amdgcn"),
        (f"{ARM} -mcpu=cortex-a76", "unknown-cpu", "LLVM 19 knows no CPU"),
        (f"{ARM} -mattr=+sve", "unknown-feature", "+sve"),
        ("acme_npu -bank=2", "unknown-option", "banks"),
        ("acme_npu -banks=two", "wrong-type", "two"),
        ("cuda -arch=sm_80 -max_num_threads=0", "out-of-range", "at least 1"),
    ],
)
def test_what_it_lacks_and_our_own_rules_are_errors(saved, spec, code, words):
    (error,) = refused(tvmreg.target, spec, tvm=saved())
    assert error.code == code
    assert words in str(error)


def test_a_forks_cpus_and_architectures_are_known(saved):
    target = tvmreg.target(f"{ARM} -mcpu=acme-1 -mattr=+acme-mm", tvm=saved())
    assert (target.features.has_dotprod, target.features.has_matmul_i8) == (True, True)
    flags = " ".join(tvmreg.flags(tvmreg.target(f"{ARM} -mcpu=acme-1", tvm=saved()), "clang"))
    assert ("+dotprod" in flags, "acme" in flags) == (True, False)
    assert pickle.loads(pickle.dumps(target)).cpu == target.cpu
    assert (
        tvmreg.target("llvm -mtriple=acme32-unknown-elf", tvm=saved()).cpu.architecture.bits == 32
    )


def test_a_plugin_adds_to_a_forks_kind_but_not_to_its_llvm(saved):
    extension = TargetKindDef("acme_npu").def_option("banks", int, maximum=16)
    registry = registry_with(extension, cpus=[CpuDef("other-1", "aarch64", like="cortex-a53")])
    assert summary(registry.check("acme_npu -banks=32", tvm=saved()))[0][1] == "out-of-range"
    assert not errors(registry.check(f"{ARM} -mcpu=other-1"))
    assert errors(registry.check(f"{ARM} -mcpu=other-1", tvm=saved()))


def test_a_repair_fits_the_llvm(acme, saved):
    k3 = "riscv/spacemit-k3"
    features = [*["i", "m", "a", "f", "d", "c", "v", "zba", "zbb", "zvl256b", "64bit"]]
    acme["llvm"]["backends"]["riscv"] = {"cpus": ["generic-rv64"], "features": features}
    mattr = tvmreg.target(k3, tvm=saved("old.json")).attrs["mattr"]
    assert ("+zbb" in mattr, "+zvfh" in mattr) == (True, False)
    newer = {"cpus": ["spacemit-x100"], "cpu_features": {"spacemit-x100": features}}
    acme["llvm"]["backends"]["riscv"] = newer
    assert tvmreg.target(k3, tvm=saved("new.json")).attrs["mcpu"] == "spacemit-x100"


def test_a_changed_file_is_read_again(acme, saved):
    assert not errors(tvmreg.check("acme_npu", tvm=saved()))
    del acme["kinds"]["acme_npu"]
    assert errors(tvmreg.check("acme_npu", tvm=saved()))


def test_pass_options_are_the_forks(saved):
    table = {"tvm": saved(), "target": ARM, "pass_context": {"config": {"acme.tiles": 2}}}
    assert not tvmreg.build_config(table).findings
    table["pass_context"] = {"config": {"other.option": 1}}
    assert refused(tvmreg.build_config, table)[0].code == "unknown-pass-option"


BUILDS = f"""
tvm = "tvms/acme.json"
[tags]
"lab/npu" = {{ tag = "acme/devkit", modes = ["x"] }}
[builds.npu]
target = "lab/npu"
host = "{ARM} -mcpu=acme-1 -mattr=+acme-mm"
[builds.stock]
tvm = "0.27"
target = "metal"
"""


def test_a_lock_needs_no_profile_and_a_build_files_path_starts_beside_it(
    acme, saved, folder, monkeypatch
):
    saved("tvms/acme.json")
    (folder / "tvmreg.toml").write_text(BUILDS)
    monkeypatch.chdir(folder / "tvms")
    npu = tvmreg.load(folder / "tvmreg.toml")["npu"]
    assert tvmreg.build_config(npu) == npu
    assert run("lock", "../tvmreg.toml").exit_code == 0
    assert run("lock", "--check", "../tvmreg.toml").exit_code == 0
    acme["kinds"]["acme_npu"]["keys"] = ["other"]
    saved("tvms/acme.json")
    assert run("lock", "--check", "../tvmreg.toml").exit_code == 1
    monkeypatch.chdir(folder)
    shutil.rmtree("tvms")
    locked = tvmreg.load("tvmreg.lock")["npu"]
    assert locked == npu
    assert locked.target.lower() == npu.target.lower()
    assert locked.host.cpu == npu.host.cpu
    (error,) = refused(tvmreg.load, "tvmreg.toml")
    assert (error.code, error.line, "acme.json" in error.message) == ("bad-profile", 2, True)


def test_a_forks_target_is_written_as_a_string_from_its_files(saved, folder):
    profile = saved()
    builds = {"npu": {"target": "acme/devkit", "host": "c"}}
    (folder / "tvmreg.json").write_text(json.dumps({"tvm": profile, "builds": builds}))
    assert run("lock", "tvmreg.json").exit_code == 0
    string = ("resolve", "--format", "string", "--build", "npu", "-f")
    written = "acme_npu -host=c -banks=8\n"
    assert run(*string, "tvmreg.json").stdout == written
    assert run(*string, "tvmreg.lock", "--tvm", profile).stdout == written
    without = run(*string, "tvmreg.lock")
    assert without.exit_code == 1
    assert '"acme_npu"' in without.stderr
    assert "--tvm" in without.stderr


def test_the_commands_show_the_forks_names(saved):
    tvm = ("--tvm", saved())
    options = run_json("describe", "acme_npu", "--json", *tvm)["options"]
    assert {"banks", "modes"} <= {option["name"] for option in options}
    assert run_json("describe", "acme/devkit", "--json", *tvm)["resolved"]["banks"] == 8
    kinds = {row["name"] for row in run_json("list-targets", "--json", *tvm)}
    assert ("acme_npu" in kinds, "metal" in kinds) == (True, False)
    assert [row["name"] for row in run_json("list-tags", "acme", "--json", *tvm)] == ["acme/devkit"]
    assert "banks" in json.loads(run("schema", "acme_npu", *tvm).stdout)["properties"]
    assert "acme/devkit" in run("schema", *tvm).stdout
    assert "has no kind metal" in run("describe", "metal", *tvm).stderr
    assert "-banks=8" in run("resolve", "acme/devkit", "--format", "string", *tvm).stdout
    words = {"COMP_WORDS": f"tvmreg resolve --tvm {saved()} acme", "COMP_CWORD": "4"}
    completed = run(env={"_TVMREG_COMPLETE": "bash_complete", **words}, prog_name="tvmreg")
    assert completed.stdout.split() == ["plain,acme/devkit", "plain,acme_npu"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda p: p.update(profile_version=2), "Upgrade tvmreg"),
        (lambda p: p.clear() or p.update(kind="llvm"), "this is no profile"),
        (lambda p: p.pop("kinds"), "kinds"),
        (lambda p: p.update(release="1.5"), "release"),
        (lambda p: p["llvm"]["backends"]["aarch64"].update(cpus=[1]), "aarch64.cpus"),
        (lambda p: p["kinds"]["acme_npu"]["options"]["banks"].update(default="x"), "banks"),
        (lambda p: p["kinds"].update({"a b": {"options": {}}}), "a b"),
    ],
)
def test_a_damaged_profile_is_named(acme, saved, change, words):
    change(acme)
    (error,) = tvmreg.check("llvm", tvm=saved())
    assert (error.code, error.path) == ("bad-profile", "tvm")
    assert "acme.json" in error.message
    assert words in str(error)


def test_resolving_with_a_profile_imports_no_tvm(saved):
    script = f"import sys, tvmreg; tvmreg.target('acme_npu', tvm={saved()!r}); print(*sys.modules)"
    assert not {"tvm", "tvm_ffi", "jsonschema"} & set(succeeded(python("-c", script)).split())


def test_recorded_forks():
    tirx, tilelang = RECORDED / "tirx.json", RECORDED / "tilelang.json"
    znver6 = tvmreg.target("llvm -mtriple=x86_64-linux-gnu -mcpu=znver6", tvm=tirx)
    assert "avx512f" in znver6.cpu.features
    config = {"kind": "cuda", "arch": "sm_90", "backend_config": {"a": 1}}
    assert tvmreg.target(config, tvm=tirx).lower().export()["backend_config"] == {"a": 1}
    assert refused(tvmreg.target, ARM, tvm=tirx)[0].code == "missing-codegen"
    assert refused(tvmreg.target, "llvm", tvm=tilelang)[0].code == "missing-codegen"
    build = tvmreg.build_config("hip -mcpu=gfx942", tvm=tilelang)
    assert (build.tvm, build.host.kind.name) == ("0.25", "c")


def test_a_newer_release_is_the_newest_with_a_warning():
    kind = TargetKindDef("npu", stock=True).set_default_device_type(DeviceType.EXT_DEV)
    registry = registry_with(kind.def_option("lanes", int, since="0.98"))
    target = registry.target("npu -lanes=2", tvm="0.98")
    assert summary(target.findings) == [("warning", "newer-release", "tvm")]
    assert '"0.98"' in registry.check("npu -lanes=2")[0].hint
    build = registry.build_config({"tvm": "0.98", "target": ARM})
    assert [finding.code for finding in build.findings] == ["newer-release"]
    assert build.target == registry.build_config(ARM).target


def test_a_record_alone_adds_a_stock_release(acme, folder):
    shutil.copytree(Path(tvmreg.__file__).parent, folder / "tvmreg")
    record = {**acme, "release": "0.97", "codegens": None, "llvm": None}
    (folder / "tvmreg/tvms/records/0.97.json").write_text(json.dumps(record))
    script = """
import tvmreg
build = tvmreg.build_config("acme/devkit")
lack = tvmreg.check("metal")[0].message
print(build.tvm, build.target.findings, lack, tvmreg.check("metal", tvm="0.27"))
"""
    assert succeeded(python("-c", script)).strip() == "0.97 () TVM 0.97 has no kind metal []"
