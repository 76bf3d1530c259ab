"""Which pipeline a build gets, and what comes of a plugin's."""

import json

import pytest

import tvmreg
from tvmreg import CpuDef, CpuFeatureDef, PipelineDef, TargetKindDef

import models
from helpers import npu, plugin, refused, run, run_json, summary
from models import X86, loud

ARM = {"kind": "llvm", "mtriple": "aarch64-linux-gnu"}


def keeping(mod, target):
    return mod


def registry(*pipelines, **hooks):
    return tvmreg.Registry(plugins=[plugin(pipelines=pipelines, **hooks)])


def manifest_of(artifact):
    with open(artifact.path, "rb") as file:
        return json.loads(file.read().partition(b"tvmreg-manifest=")[2].partition(b"\n")[0])


def pipeline_of(tvm, build):
    return manifest_of(build.compile(models.small(tvm), "a.so"))["pipeline"]


def test_a_pipeline_is_given_by_its_name():
    mine = PipelineDef("mine", keeping)
    assert registry(mine).pipeline("mine") is mine
    assert tvmreg.pipeline("cpu").default_for == ("llvm",)
    (error,) = refused(tvmreg.pipeline, "cpus")
    assert (error.code, "cpu" in error.hint) == ("unknown-pipeline", True)


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [(("zero", keeping), {}), (("mine", None), {}), (("mine", keeping), {"default_for": [1]})],
)
def test_a_bad_declaration_is_refused(arguments, keywords):
    with pytest.raises(ValueError, match="pipeline"):
        PipelineDef(*arguments, **keywords)


@pytest.mark.parametrize(
    "taken", [PipelineDef("cpu", keeping), PipelineDef("mine", keeping, default_for="llvm")]
)
def test_a_plugin_cannot_take_the_built_in_ones_place(taken):
    plugins = registry(taken)
    assert "built-in" in plugins.plugins[-1].error
    assert plugins.pipeline("cpu") is not taken
    assert plugins.build_config(X86).findings == ()


def test_two_defaults_for_one_kind_cost_only_the_builds_that_name_neither():
    like = TargetKindDef("board", like="llvm")
    first = plugin("acme", pipelines=[PipelineDef("a", keeping, default_for=["board"])])
    second = plugin("zenith", pipelines=[PipelineDef("z", keeping, default_for=["board"])])
    plugins = tvmreg.Registry(plugins=[plugin("boards", target_kinds=[like]), first, second])
    (error,) = refused(plugins.build_config, "board")
    assert (error.code, error.path) == ("name-clash", "pipeline")
    assert "a of acme and z of zenith" in error.message
    assert loud(plugins.build_config({"target": "board", "pipeline": "z"}).findings) == []
    assert plugins.build_config(X86).findings == ()


def test_a_name_that_two_plugins_declare_is_neithers():
    plugins = [plugin(name, pipelines=[PipelineDef("mine", keeping)]) for name in ("a", "b")]
    build = {"target": "llvm", "pipeline": "mine"}
    assert refused(tvmreg.Registry(plugins=plugins).build_config, build)[0].code == "name-clash"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"target": "cuda -arch=sm_80"}, "cuda"),
        ({"target": "c"}, "llvm"),
        ({"tvm": "0.26"}, "0.27"),
    ],
)
def test_cpu_is_refused_where_it_cannot_run(keys, said):
    (error,) = refused(tvmreg.build_config, {"target": X86, "pipeline": "cpu", **keys})
    assert (error.code, error.path, said in error.message) == ("misfit-pipeline", "pipeline", True)


def test_an_unset_pipeline_stays_out_of_the_export():
    assert "pipeline" not in tvmreg.build_config("llvm").export()
    named = tvmreg.build_config({"target": X86, "pipeline": "cpu"})
    assert (named.export()["pipeline"], named.findings) == ("cpu", ())


def test_describe_explains_pipelines():
    assert run_json("describe", "cpu", "--json")["default_for"] == ["llvm"]
    assert "Default pipeline: cpu" in run("describe", "llvm").output
    assert "fuses operators" in run("describe", "zero").output
    assert run_json("describe", "cuda", "--json")["pipelines"] == []


def test_a_lock_names_the_plugin_of_its_pipeline():
    from tvmreg.builds.lock_writing import entry_of

    plugins = registry(PipelineDef("mine", keeping))
    for keys, expected in (({}, []), ({"pipeline": "mine"}, ["acme"])):
        build = plugins.build_config({"target": "llvm", **keys})
        assert list(entry_of(plugins.catalog, build)["plugins"]) == expected


def test_the_nearest_default_runs_and_is_recorded(tvm, folder):
    kinds = [
        TargetKindDef("board", like="llvm"),
        TargetKindDef("revision", like="board"),
        TargetKindDef("other", like="llvm"),
        npu().set_lowering(lambda config: X86),
    ]
    plugins = registry(PipelineDef("mine", keeping, default_for=["board"]), target_kinds=kinds)
    expected = {"llvm": "cpu", "board": "mine", "revision": "mine", "other": "cpu", "npu": "cpu"}
    assert {kind: pipeline_of(tvm, plugins.build_config(kind)) for kind in expected} == expected
    for keys in ({"pipeline": "default"}, {"tvm": "0.26"}):
        assert pipeline_of(tvm, tvmreg.build_config({"target": X86, **keys})) == "default"


def test_with_an_older_tvm_installed_cpu_is_no_default(tvm, folder, monkeypatch):
    monkeypatch.setattr("tvmreg.codegen.support.is_supported", lambda: False)
    assert pipeline_of(tvm, tvmreg.build_config(X86)) == "default"
    assert "relax_pipeline" not in tvmreg.build_config(X86).tvm_kwargs()
    named = tvmreg.build_config({"target": X86, "pipeline": "cpu"})
    assert refused(named.compile, models.small(tvm), "b.so")[0].code == "misfit-pipeline"
    assert refused(named.tvm_kwargs)[0].code == "misfit-pipeline"


@pytest.mark.parametrize("has_relax", [True, False])
def test_it_gets_a_copy_of_the_module_and_the_canonical_target(tvm, folder, has_relax):
    seen = []

    def spy(mod, target):
        seen.append((target, tvm.target.Target.current().kind.name))
        mod["extra"] = kernel.with_attr("global_symbol", "extra")
        return tvmreg.pipeline("cpu").run(mod, target)

    x = tvm.te.placeholder((4,))
    kernel = tvm.te.create_prim_func([x, tvm.te.compute((4,), lambda i: x[i] + 1)])
    mod = models.small(tvm) if has_relax else tvm.IRModule({"main": kernel})
    kind = npu().def_option("lanes", int, 4).set_lowering(lambda config: X86)
    plugins = registry(PipelineDef("spy", spy, default_for="npu"), target_kinds=[kind])
    build = plugins.build_config("npu")
    assert b"__tvm_ffi_extra" in (folder / build.compile(mod, "a.so").path).read_bytes()
    if has_relax:
        tvm.relax.build(mod, **build.tvm_kwargs())
    assert seen == [(build.target, "llvm")] * (1 + has_relax)
    assert [each.name_hint for each in mod.get_global_vars()] == ["main"]


def refusing(mod, target):
    raise ValueError("it has no convolution")


@pytest.mark.parametrize(
    ("run", "code", "said"),
    [
        (lambda mod, target: 1 / 0, "plugin-error", "ZeroDivisionError"),
        (lambda mod, target: exit(0), "plugin-error", "SystemExit"),
        (lambda mod: mod, "plugin-error", "TypeError"),
        (lambda mod, target: None, "plugin-error", "must return an IRModule"),
        (refusing, "compile-failed", "it has no convolution"),
    ],
)
def test_a_plugins_faulty_pipeline_is_named(tvm, folder, run, code, said):
    build = registry(PipelineDef("mine", run)).build_config({"target": X86, "pipeline": "mine"})
    for (error,) in (
        refused(build.compile, models.small(tvm), "a.so"),
        refused(tvm.relax.build, models.small(tvm), **build.tvm_kwargs()),
    ):
        assert error.code == code
        assert all(word in error.message for word in ("acme", "mine", said))


def test_only_the_built_in_pipeline_is_trusted_to_stay_the_same(tvm, folder, monkeypatch):
    passes = [tvm.relax.transform.LegalizeOps()]
    mine = PipelineDef("mine", lambda mod, target: passes[0](mod))
    build = registry(mine).build_config({"target": X86, "pipeline": "mine"})
    build.compile(models.small(tvm), "a.so")
    passes[0] = lambda mod: models.relax_model("return R.exp(x)")
    assert b"tir_exp" in (folder / build.compile(models.small(tvm), "a.so").path).read_bytes()
    first = tvmreg.build_config(X86).compile(models.small(tvm), "b.so")
    monkeypatch.setattr("tvmreg.compiling.steps.produce", None)
    assert tvmreg.build_config(X86).compile(models.small(tvm), "b.so").findings == first.findings


@pytest.mark.parametrize(
    ("keys", "is_noted"),
    [
        ({"target": X86}, True),
        ({"target": {**ARM, "mcpu": "generic"}}, True),
        ({"target": {**X86, "mcpu": "haswell"}}, False),
        ({"target": {**X86, "mattr": ["+avx2"]}}, False),
        ({"target": X86, "pipeline": "default"}, False),
        ({"target": X86, "ignore": ["generic-cpu"]}, False),
    ],
)
def test_it_notes_that_naming_a_cpu_is_faster(tvm, folder, keys, is_noted):
    findings = tvmreg.build_config(keys).compile(models.small(tvm), "a.so").findings
    assert summary(findings) == [("note", "generic-cpu", "target")] * is_noted


def test_it_notes_the_costly_kernels_that_a_pipeline_left(tvm, folder):
    mine = PipelineDef("mine", lambda mod, target: mod.with_attr("tvmreg.uncovered", ["relu"]))
    build = registry(mine).build_config({"target": X86, "pipeline": "mine"})
    (note,) = build.compile(models.small(tvm), "a.so").findings
    assert (note.severity, note.code, '"relu"' in note.message) == ("note", "slow-kernel", True)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"pipeline":"cpu"', b'"pipeline":[1,2]'), (b'"tuned":null', b'"tuned":true')],
)
def test_a_damaged_record_of_the_pipeline_is_a_finding(tvm, folder, old, new):
    tvmreg.build_config(X86).compile(models.small(tvm), "a.so")
    (folder / "a.so").write_bytes((folder / "a.so").read_bytes().replace(old, new))
    assert refused(tvmreg.artifact, "a.so")[0].code == "bad-manifest"


def test_a_plugins_cpu_builds_as_the_one_that_it_is_like(tvm, tool, folder):
    tool("qemu-aarch64")
    link = CpuFeatureDef("link", "aarch64", implies=["dotprod"])
    core = CpuDef("core", "aarch64", like="cortex-a72", features=["link", "lse"])
    plugins = registry(cpus=[core], cpu_features=[link])
    build = plugins.build_config({**ARM, "mcpu": "core", "mattr": ["+link", "-crc"]})
    real = build.tvm_kwargs()["target"]
    assert real.attrs["mcpu"] == "cortex-a72"
    assert {"+dotprod", "+lse", "-crc"} <= set(real.attrs["mattr"])
    assert "+link" not in real.attrs["mattr"]
    artifact = build.compile(models.small(tvm), "a.so")
    assert (artifact.build, artifact.needs["cpu"]) == (build, "core")
    assert loud(build.verify(models.small(tvm), artifact)) == []


NORMALIZED = """
@I.ir_module
class M:
    @R.function
    def main(
        x: R.Tensor((1, 4, 8, 8), "float32"),
        w: R.Tensor((4, 4, 3, 3), "float32"),
        s: R.Tensor((4,), "float32"),
    ):
        with R.dataflow():
            v = R.exp(s)
            y = R.nn.batch_norm(R.nn.conv2d(x, w), s, s, s, v, axis=1, training=False)
            z = R.nn.softmax(R.nn.relu(y[0]))
            R.output(z)
        return z
"""


def write_database(tvm, folder, form, target):
    """A record for the kernel with the convolution, which makes one loop parallel."""
    from tvm.s_tir import meta_schedule

    name = next(v.name_hint for v in form.get_global_vars() if "conv2d" in v.name_hint)
    workload = tvm.get_global_func("tvm.s_tir.meta_schedule.normalize_mod")(form[name])
    schedule = tvm.s_tir.Schedule(workload)
    schedule.parallel(schedule.get_loops(schedule.get_sblock("conv2d_nchw"))[1])
    (folder / "db").mkdir()
    database = meta_schedule.database.JSONDatabase(work_dir=str(folder / "db"))
    real = tvmreg.target(target).to_tvm()
    database.commit_tuning_record(
        meta_schedule.database.TuningRecord(
            schedule.trace, database.commit_workload(workload), [0.1], real, []
        )
    )
    return name


@pytest.mark.parametrize("pipeline", ["cpu", "zero", "default"])
@pytest.mark.parametrize("form", ["operators", "simplified"])
def test_records_win_in_the_form_that_was_tuned(tvm, folder, pipeline, form):
    mod, target = models.parse(NORMALIZED), {**X86, "mcpu": "x86-64-v2", "num-cores": 2}
    tuned = tvm.relax.transform.LegalizeOps()(mod)
    if form == "simplified":
        transform = tvm.relax.transform
        simplified = transform.CanonicalizeBindings()(transform.DecomposeOpsForInference()(mod))
        tuned = tvm.relax.get_pipeline("zero")(simplified)
    name = write_database(tvm, folder, tuned, target)
    build = tvmreg.build_config({"target": target, "pipeline": pipeline, "tuning": "db"})
    artifact = build.compile(mod, "a.so")
    assert manifest_of(artifact)["tuned"] == {"form": form, "kernels": [name]}
    library = (folder / "a.so").read_bytes()
    assert f"__tvm_ffi_{name}\0".encode() in library
    assert b"TVMBackendParallelLaunch" in library
    (folder / "db").rename(folder / "moved")  # The manifest says all that verify needs.
    assert loud(build.verify(mod, artifact)) == []
