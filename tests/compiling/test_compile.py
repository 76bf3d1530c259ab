"""BuildConfig.compile: each key of a build takes effect, and what is missing is named."""

import json
import os
import pickle
import stat

import pytest

import tvmreg

import models
from helpers import plugin, process, refused, registry_with, succeeded
from models import X86

WEBGPU = {"kind": "webgpu", "host": "llvm -mtriple=wasm32-unknown-unknown-wasm"}


def config(**keys):
    return tvmreg.build_config({"target": X86, **keys})


def functions_in(path):
    printed = process("readelf", "-W", "--dyn-syms", path).stdout
    return {word[10:] for word in printed.split() if word.startswith("__tvm_ffi_")}


def test_it_gives_an_artifact_that_runs(tvm, folder):
    import numpy as np

    build = config(functions={"main": {"global_symbol": "run"}})
    artifact = pickle.loads(pickle.dumps(build)).compile(models.small(tvm), folder / "a/b.so")
    assert artifact == tvmreg.artifact(folder / "a/b.so")
    assert (artifact.build, artifact.needs["architecture"]) == (build, "x86_64")
    x = np.array([-2, -1, 1, 2], "float32")
    assert models.call(tvm, artifact.path, x, "run").tolist() == [-2, -1, 2, 4]


def test_the_pipeline_takes_effect(tvm, folder):
    (folder / "m.py").write_text(
        models.script().replace("        return R.add(R.nn.relu(x), x)", DATAFLOW)
    )
    named = {"plain": "default", "fused": "zero"}
    builds = {name: {"target": X86, "pipeline": pipeline} for name, pipeline in named.items()}
    models.write_builds(folder, unset=X86, **builds)
    models.build("m.py")
    assert {"relu", "add"} <= functions_in("dist/plain.so")
    assert "fused_relu_add" in functions_in("dist/fused.so")
    assert not {"relu", "add"} & functions_in("dist/unset.so")


DATAFLOW = """\
        with R.dataflow():
            y = R.add(R.nn.relu(x), x)
            R.output(y)
        return y"""


def test_the_pass_context_takes_effect(tvm, folder):
    quiet = config(pass_context={"config": {"tirx.disable_assert": True}})
    config().compile(models.small(tvm), "checked.so")
    quiet.compile(models.small(tvm), "quiet.so")
    assert [b"ndim" in (folder / f"{n}.so").read_bytes() for n in ("checked", "quiet")] == [
        True,
        False,
    ]


def test_the_keywords_for_relax_have_the_pipeline(tvm):
    for name in ("default", "zero"):
        build = config(pipeline=name)
        executable = tvm.relax.build(models.small(tvm), **build.tvm_kwargs())
        assert "vm.builtin.check_tensor_info" in executable.as_text()


def test_the_keywords_for_relax_never_lose_the_architecture_silently(tvm, recwarn):
    import tvm_ffi

    keywords = tvmreg.build_config("nvidia/nvidia-a100").tvm_kwargs()
    said = [each.message.finding.code for each in recwarn if each.category is tvmreg.ConfigWarning]
    assert ("embedded-source" in said) != bool(tvm.runtime.enabled("cuda"))
    current = []

    def note_target(code, _):
        current.append(tvm.target.Target.current().attrs["arch"])
        return code

    tvm.register_global_func("tvm_callback_cuda_postproc", note_target)
    try:
        tvm.relax.build(models.small(tvm), **keywords)
    finally:
        tvm_ffi.remove_global_func("tvm_callback_cuda_postproc")
    assert current == ["sm_80"]


def test_only_the_targets_own_records_are_applied(tvm, folder):
    from tvm.s_tir import meta_schedule

    own, other = ({**X86, "mcpu": cpu, "num-cores": 2} for cpu in ("x86-64-v2", "x86-64-v3"))
    kernel = tvm.relax.transform.LegalizeOps()(models.small(tvm))["relu"]
    workload = tvm.get_global_func("tvm.s_tir.meta_schedule.normalize_mod")(kernel)
    schedule = tvm.s_tir.Schedule(workload)
    schedule.parallel(*schedule.get_loops(schedule.get_sblock("compute")))
    (folder / "db").mkdir()
    database = meta_schedule.database.JSONDatabase(work_dir=str(folder / "db"))
    record = meta_schedule.database.TuningRecord(
        schedule.trace, database.commit_workload(workload), [0.1], tvmreg.target(own).to_tvm(), []
    )
    database.commit_tuning_record(record)
    for target, covered in ((own, 1), (other, 0)):
        artifact = config(target=target, tuning="db").compile(models.small(tvm), "a.so")
        (said,) = (f.message for f in artifact.findings if f.code == "tuning-coverage")
        assert f"{covered} of 2 kernels" in said
        assert (b"TVMBackendParallelLaunch" in (folder / "a.so").read_bytes()) == bool(covered)
    before = (folder / "a.so").read_bytes()
    records = folder / "db/database_tuning_record.json"
    records.write_text(records.read_text().replace("x86-64-v2", "x86-64-v3"))
    config(target=other, tuning="db").compile(models.small(tvm), "a.so")
    assert (folder / "a.so").read_bytes() != before
    respelt = {**other, "mtriple": "amd64-pc-linux-gnu", "mattr": []}
    artifact = config(target=respelt, tuning="db").compile(models.small(tvm), "a.so")
    assert any("1 of 2 kernels" in finding.message for finding in artifact.findings)


def test_a_system_lib_links_into_a_program(tvm, tool, folder):
    build = config(runtime={"system-lib": True})
    assert [error.code for error in refused(build.compile, models.small(tvm), "a.so")] == [
        "cannot-link"
    ]
    build.compile(models.small(tvm), "a.tar")
    members = succeeded(process("tar", "xvf", "a.tar")).split()
    succeeded(process(tool("gcc"), "-shared", *members, "-o", "whole.so"))
    program = (
        "import ctypes, tvm, tvm.relax; ctypes.CDLL('./whole.so')\n"
        "import numpy; x = tvm.runtime.tensor(numpy.ones(4, 'float32'))\n"
        "print(tvm.relax.VirtualMachine(tvm.runtime.system_lib(), tvm.cpu())['main'](x).numpy())"
    )
    assert succeeded(models.python("-c", program)) == "[2. 2. 2. 2.]\n"


def threads(tvm, count):
    a = tvm.te.placeholder((count,))
    function = tvm.te.create_prim_func([a, tvm.te.compute((count,), lambda i: a[i] + 1)])
    schedule = tvm.s_tir.Schedule(function)
    schedule.bind(*schedule.get_loops(schedule.get_sblock("compute")), "threadIdx.x")
    return schedule.mod


@pytest.mark.parametrize(
    ("keys", "dtype", "expected"),
    [
        ({"target": "vulkan"}, "float32", {"missing-codegen": "vulkan"}),
        ({"target": "vulkan"}, "float16", {"missing-codegen": "", "unsupported-dtype": "float16"}),
        ({"target": WEBGPU}, "float64", {"unsupported-dtype": "float64"}),
        ({"target": "apple/m1-gpu"}, "float64", {"unsupported-dtype": "float64"}),
        ({"target": "cuda"}, "float32", {"cannot-build": "arch is not set"}),
        ({"target": "llvm -mtriple=mips-linux-gnu"}, "float32", {"cannot-link": "mips"}),
        (
            {"target": "riscv/sifive-u74", "link": {"glibc": "2.17"}},
            "float32",
            {"cannot-link": "older"},
        ),
        ({"link": {"linker": "ndk"}}, "float32", {"cannot-link": "only for Android"}),
        ({"link": {"flags": ["-static"]}}, "float32", {"link-failed": "no shared library"}),
        ({"attrs": {"system_lib_prefix": "a_"}}, "float32", {"cannot-link": "system library"}),
        ({"tuning": "absent"}, "float32", {"unreadable-file": "absent"}),
        ({"pipeline": "mine"}, "float32", {"unknown-pipeline": "mine"}),
        ({"link": {"flags": ["-lnowhere"]}}, "float32", {"link-failed": "nowhere"}),
    ],
)
def test_what_is_missing_is_named(tvm, folder, keys, dtype, expected):
    suffix = ".tar" if keys.get("target") == WEBGPU else ".so"
    errors = refused(config(**keys).compile, models.small(tvm, dtype), f"a{suffix}")
    assert [error.code for error in errors] == list(expected)
    assert all(expected[error.code] in error.message for error in errors)
    assert os.listdir() == []


def test_float16_for_wasm_vectors_is_refused_before_llvm_hangs(tvm, folder):
    build = config(target="llvm -mtriple=wasm32-unknown-unknown-wasm -mattr=+simd128")
    (error,) = refused(build.compile, models.small(tvm, "float16"), "a.tar")
    assert error.code == "unsupported-dtype"


def test_android_gets_the_compilers_helpers(tvm, folder):
    mod = models.relax_model("return R.astype(x, 'int64')")
    config(target="llvm -mtriple=armv7a-linux-androideabi").compile(mod, "a.so")
    assert [name for name in models.undefined("a.so") if "TVM" not in name] == []


def test_a_block_may_not_have_too_many_threads(tvm, folder):
    build = tvmreg.build_config(WEBGPU)
    (error,) = refused(build.compile, threads(tvm, 512), "a.tar")
    assert (error.code, "512" in error.message) == ("too-many-threads", True)
    assert build.compile(threads(tvm, 256), "a.tar").needs["gpu"]["kind"] == "webgpu"


def test_an_undefined_symbol_is_refused(tvm, folder):
    a = tvm.te.placeholder((4,))
    b = tvm.te.compute((4,), lambda i: tvm.tirx.call_pure_extern("float32", "vendor_exp", a[i]))
    mod = tvm.IRModule({"main": tvm.te.create_prim_func([a, b])})
    (error,) = refused(config().compile, mod, "a.so")
    assert (error.code, "vendor_exp" in error.message) == ("undefined-symbol", True)
    assert "vendor_exp" in models.undefined(
        config(ignore="undefined-symbol").compile(mod, "a.so").path
    )


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(stat.S_IRWXU)


@pytest.mark.parametrize(
    ("arch", "advice"),
    [("sm_61", "from 8.0 to 12.9"), ("sm_100", "12.8 or later"), ("sm_90a", "12.0 or later")],
)
def test_it_names_the_toolkit_that_an_architecture_needs(tvm, folder, monkeypatch, arch, advice):
    program(folder / "bin/nvcc", "echo 'release 11.8, V11.8.89 sm_80 sm_90'")
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    (error,) = refused(config(target=f"cuda -arch={arch}").compile, models.small(tvm), "a.so")
    assert (error.code, advice in error.hint) == ("cannot-build", True)


def test_fast_math_is_the_users_choice(tvm, folder, monkeypatch):
    script = 'echo ", V13.0.1 sm_80"; case "$1" in --fatbin) echo "$*" > kernels.fatbin; esac'
    program(folder / "bin/nvcc", script)
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    for fast in (False, True):
        options = {"config": {"tirx.enable_fast_math": fast}}
        config(target="cuda -arch=sm_80", pass_context=options).compile(models.small(tvm), "a.so")
        assert (b"--use_fast_math" in (folder / "a.so").read_bytes()) == fast


def test_the_ndk_is_told_the_api_level(tvm, folder, monkeypatch):
    clang = folder / "ndk/toolchains/llvm/prebuilt/linux-x86_64/bin/clang"
    program(clang, 'echo "$1"; test "$1" = --version')
    monkeypatch.setenv("ANDROID_NDK_HOME", str(folder / "ndk"))
    build = config(target="llvm -mtriple=armv7a-linux-androideabi24", link={"linker": "ndk"})
    (error,) = refused(build.compile, models.small(tvm), "a.so")
    assert error.message.endswith("--target=armv7a-linux-androideabi24")


def test_a_plugins_linker_is_used_and_blamed(tvm, folder):
    def link(job):
        raise KeyError(job.flags)

    linker = tvmreg.LinkerDef("acme-ld", link, lambda job: "1.0")
    registry = tvmreg.Registry(plugins=[plugin(linkers=[linker])])
    build = registry.build_config({"target": X86, "link": {"linker": "acme-ld", "flags": ["-x"]}})
    (error,) = refused(build.compile, models.small(tvm), "a.so")
    assert (error.code, "acme" in error.message, "-x" in error.message) == (
        "plugin-error",
        True,
        True,
    )


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b'"manifest_version":1', b'"manifest_version":2', "format 2"),
        (b'"needs":{', b'"needs":[', "damaged"),
        (b'"x86_64-linux-gnu"', b'"x86_64-linux-gnX"', "fingerprint"),
    ],
)
def test_a_damaged_manifest_is_a_finding(tvm, folder, old, new, said):
    config().compile(models.small(tvm), "a.so")
    (folder / "a.so").write_bytes((folder / "a.so").read_bytes().replace(old, new))
    (error,) = refused(tvmreg.artifact, "a.so")
    assert (error.code, error.file, said in error.message) == ("bad-manifest", "a.so", True)


def test_the_manifest_is_one_line_that_other_tools_can_read(tvm, folder):
    build = config(link={"flags": ["-s"]})
    build.compile(models.small(tvm), "a.so")
    line = (folder / "a.so").read_bytes().partition(b"tvmreg-manifest=")[2].partition(b"\n")[0]
    manifest = json.loads(line)
    assert (manifest["export"], manifest["fingerprint"]) == (build.export(), build.fingerprint)
    assert {"tvm", "tvmreg", "llvm", "zig"} == set(manifest["versions"])


@pytest.mark.parametrize("target", ["cuda -arch=sm_80", "opencl"])
def test_a_gpu_build_without_gpu_code_is_refused(tvm, folder, target):
    a = tvm.te.placeholder((4,))
    loop = tvm.IRModule(
        {"main": tvm.te.create_prim_func([a, tvm.te.compute((4,), lambda i: a[i])])}
    )
    for pipeline, mod in (("default", loop), ("default_build", models.small(tvm))):
        (error,) = refused(config(target=target, pipeline=pipeline).compile, mod, "a.so")
        assert error.code == "unbound-kernel"
    findings = config(target=target).compile(models.small(tvm), "a.so").findings
    assert "unbound-kernel" not in [finding.code for finding in findings]


def test_a_library_that_the_flags_name_is_read_each_time(tvm, tool, folder):
    a = tvm.te.placeholder((4,))
    b = tvm.te.compute((4,), lambda i: tvm.tirx.call_pure_extern("float32", "vendor_exp", a[i]))
    mod = tvm.IRModule({"main": tvm.te.create_prim_func([a, b])})
    build = config(link={"linker": "gcc", "flags": ["-L.", "-Wl,--no-as-needed", "-l", "vendor"]})
    command = [tool("gcc"), "-shared", "-xc", "-", "-o", "libvendor.so"]
    succeeded(process(*command, input="float vendor_exp(float x) { return x; }"))
    assert models.loud(build.compile(mod, "a.so").findings) == []
    succeeded(process(*command, input="int other;"))
    assert [error.code for error in refused(build.compile, mod, "a.so")] == ["undefined-symbol"]


@pytest.mark.parametrize("name", ["a.so", "a.tar"])
def test_a_file_that_was_cut_short_is_built_again(tvm, folder, name):
    config().compile(models.small(tvm), name)
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(whole[:-100])
    config().compile(models.small(tvm), name)
    assert (folder / name).read_bytes() == whole


def test_a_setting_without_effect_is_told(tvm, folder):
    passes = {"disabled_pass": ["FuseOpz", "FuseOps", "tirx.VectorizeLoop"]}
    artifact = config(pass_context=passes, link={"glibc": "2.28"}).compile(
        models.small(tvm), "a.tar"
    )
    warned = {f.path: f.hint for f in artifact.findings if f.severity == "warning"}
    assert list(warned) == ["link", "pass_context.disabled_pass[0]"]
    assert "FuseOps" in warned["pass_context.disabled_pass[0]"]


@pytest.mark.parametrize(
    ("needs", "is_taken"),
    [({"libraries": "libnpu.so", "attributes": ["fast"]}, True), ({"gpu": "mali"}, False)],
)
def test_a_plugins_needs_are_kept_or_blamed_on_it(tvm, folder, needs, is_taken):
    kind = tvmreg.TargetKindDef("npu", like="llvm")
    backend = tvmreg.BackendDef("npu", lambda target: tvmreg.Plan(needs=needs))
    build = registry_with(kind, backends=[backend]).build_config("npu")
    x = tvm.te.placeholder((4,))
    kernel = tvm.te.create_prim_func([x, tvm.te.compute((4,), lambda i: x[i] + 1)])
    mod = tvm.IRModule({"main": kernel})
    if is_taken:
        assert build.compile(mod, "a.so").needs.architecture == "x86_64"
    else:
        (finding,) = refused(build.compile, mod, "a.so")
        assert "plugin acme: the backend npu gives needs.gpu a wrong type" in finding.message
