"""What a library of aot computes, and what it refuses."""

import pytest

pytest.importorskip("onnx", reason="needs pip install '.[build]'")

import aot_models
import numpy as np
import onnx
from aot_models import IMAGE, build_of, built, macros, network, scores

import tvmreg

import models
import onnx_models
from helpers import process, python, refused, run, succeeded
from models import X86, loud, relax_model

pytestmark = pytest.mark.usefixtures("tvm", "folder")

TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"


def test_a_network_needs_only_libc_and_offers_only_the_headers_names():
    model = built(network(), target=aot_models.AVX2).load(threads=3)
    np.testing.assert_allclose(model(image=IMAGE), scores(network()), rtol=1e-4)
    symbols = succeeded(process("nm", "-D", "--defined-only", "m.so")).split()[2::3]
    assert sorted(symbols) == ["model_error", "model_run", "model_set_threads"]
    imported = {name.partition("@")[0] for name in models.undefined("m.so")}
    assert {"pthread_create", "atanf"} <= imported
    assert not [name for name in imported if "alloc" in name or "TVM" in name or "_Z" in name]
    artifact = tvmreg.artifact("m.so")
    assert (artifact.needs.tvm, artifact.built_by[:2]) == (None, "0.")


def test_every_plain_type_goes_in_and_out():
    names = TYPES.split()
    parameters = ", ".join(f'x{i}: R.Tensor((2, 3), "{t}")' for i, t in enumerate(names))
    results = ", ".join(f"R.permute_dims(x{i})" for i in range(len(names)))
    model = built(relax_model(f"return ({results})", parameters=parameters)).load()
    given = [np.arange(6).reshape(2, 3).astype(name) for name in names]
    for ours, theirs in zip(model(*given), given, strict=True):
        assert (ours.dtype, ours.tolist()) == (theirs.dtype, theirs.T.tolist())


def test_an_output_may_be_an_input_a_weight_empty_or_another_output():
    lines = "y = R.add(x, x)", "none = R.strided_slice(x, [0], [0], [0])"
    mod = relax_model(*lines, "return (y, x, R.reshape(y, (5, 8)), R.const([7, 8]), none, y)")
    x = np.arange(40, dtype="float32")
    got = [each.tolist() for each in built(mod).load()(x)]
    twice = (2 * x).tolist()
    assert got == [twice, x.tolist(), (2 * x).reshape(5, 8).tolist(), [7, 8], [], twice]


def test_nested_branches_follow_their_conditions():
    model = onnx_models.parsed(
        """g (bool a, bool b, float[5] x) => (float[5] y, float[5] z) {
            e = Exp(x)
            y, w = If(a) <
                then_branch = t () => (float[5] p, float[5] q) {
                    p = If(b) <then_branch = u () => (float[5] r) { r = Neg(e) },
                               else_branch = v () => (float[5] s) { s = Identity(x) }>
                    q = Identity(p)
                },
                else_branch = f () => (float[5] k, float[5] l) { k = Identity(e)  l = Mul(x, e) }>
            z = Add(w, e)
        }"""
    )
    loaded, x = built(model).load(), onnx_models.normal(5)
    for a, b in np.ndindex(2, 2):
        feed = {"a": np.array(bool(a)), "b": np.array(bool(b)), "x": x}
        np.testing.assert_allclose(loaded(**feed), onnx_models.by_onnxruntime(model, feed), 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint64"])
def test_sorting_is_numpys(dtype):
    results = "R.sort(x, 0), R.argsort(x, 1, True), t[0], t[1], R.topk(x, 2, 0, 'indices', False)"
    mod = relax_model(
        "t = R.topk(x, k=3, axis=1, dtype='int64')",
        f"return ({results})",
        parameters=f'x: R.Tensor((7, 33, 2), "{dtype}")',
    )
    x = np.random.default_rng(0).integers(0 if "u" in dtype else -9, 9, (7, 33, 2)).astype(dtype)
    down = np.argsort(-x.astype(float), 1, "stable")
    top = np.take_along_axis(x, down[:, :3], 1)
    expected = np.sort(x, 0), down, top, down[:, :3], np.argsort(x, 0, "stable")[:2]
    assert [e.tolist() for e in built(mod).load()(x)] == [e.tolist() for e in expected]


def test_an_unsigned_index_and_an_inner_one_of_index_put_are_checked():
    parameters = 'x: R.Tensor((8, 3), "float32"), i: R.Tensor((1,), "uint64")'
    model = built(relax_model("return R.take(x, i, 0)", parameters=parameters)).load()
    x = onnx_models.normal(8, 3)
    assert model(x, np.uint64([7])).tolist() == x[7:].tolist()
    assert refused(model, x, np.uint64([2**64 - 1]))[0].code == "bad-input"
    put = "return R.index_put(x, (R.const([1], 'int64'), i), R.const([5.0]))"
    model = built(relax_model(put, parameters=parameters.replace("uint", "int"))).load()
    assert model(x, [-1])[1, 2] == 5
    assert refused(model, x, [3])[0].code == "bad-input"


@pytest.mark.parametrize("target", [X86, {**X86, "opt-level": 0}])
def test_empty_tensors_are_not_written(target):
    text = "g (float[0] e, float[3] x) => (float[0] q, float[3] y) { q = Relu(e)  y = Exp(x) }"
    parameters = 'e: R.Tensor((0, 3), "float32"), x: R.Tensor((3,), "float32")'
    plain = relax_model("return (R.add(e, x), R.exp(x))", parameters=parameters)
    for mod in (onnx_models.imported(onnx_models.parsed(text)), plain):
        build = build_of(target)
        assert [
            f for f in build.verify(mod, build.compile(mod, "m.so")) if f.severity == "error"
        ] == []


@pytest.mark.parametrize(
    ("text", "cause", "advice"),
    [
        ("g (float[n] x) => (float[n] y) { y = Relu(x) }", '"x" has the open size "n"', "--shape"),
        ("g (float[4] x) => (int64[1,n] y) { y = NonZero(x) }", "the NonZero node", "take it out"),
        (
            "g (float[4] x, int64[2] s) => (float[2,2] y) { y = Reshape(x, s) }",
            "from the Reshape node",
            "constant sizes",
        ),
        (
            "g (float[4] x, bool[4] c) => (float[1] y) { a = Compress(x, c)  y = ReduceSum(a) }",
            "aot cannot build it",
            'executor = "vm"',
        ),
    ],
)
def test_what_it_cannot_hold_is_refused_with_what_to_do(text, cause, advice):
    (error,) = refused(built, onnx_models.parsed(text))
    assert (error.code, cause in error.message, advice in error.hint) == (
        "misfit-executor",
        True,
        True,
    ), error


def test_a_call_of_tvms_runtime_is_refused_by_name():
    call = 'R.call_dps_packed("my.function", (x,), R.Tensor((40,), "float32"))'
    (error,) = refused(built, relax_model(f"return {call}"))
    assert '"my.function"' in error.message


def pool(name, size):
    return {"pool_name": name, "size_hint_bytes": size, "targets": ["llvm"]}


def test_pools_share_the_work_and_a_model_that_does_not_fit_is_refused():
    mod = onnx_models.imported(network())
    built(mod)
    whole = int(macros("m.h")["MODEL_WORKSPACE_BYTES"])
    (error,) = refused(built, mod, workspace_memory_pools=[pool("sram", whole - 1)])
    assert (error.code, f"needs {whole} bytes" in error.message) == ("pool-too-small", True)
    assert "float32[" in error.hint
    (error,) = refused(built, mod, constant_memory_pools=[pool("flash", 1000)])
    assert (error.code, "a weight" in error.hint) == ("pool-too-small", True)

    build = build_of(
        workspace_memory_pools=[pool("sram", 80_000), pool("dram", whole)],
        constant_memory_pools=[pool("fast", 40_000), pool("flash", -1)],
    )
    artifact = build.compile(mod, "m.so")
    sizes = {key: int(macros("m.h")[f"MODEL_{key}_BYTES"]) for key in ("SRAM", "DRAM", "FAST")}
    assert 1 < sizes["SRAM"] <= 80_000 < sizes["DRAM"] < whole
    assert 0 < sizes["FAST"] <= 40_000
    np.testing.assert_allclose(artifact.load()(IMAGE), scores(network()), rtol=1e-4)
    assert loud(build.verify(mod, artifact)) == []


def test_the_alignment_options_take_effect():
    mod = relax_model("y = R.cumsum(R.add(x, R.const([1.5] * 40)), 0)", "return R.cumsum(y, 0)")
    for size in (4, 1024):
        options = {"workspace-byte-alignment": size, "constant-byte-alignment": size}
        x, model = np.ones(40, "float32"), built(mod, executor={"name": "aot", **options}).load()
        assert model(x).tolist() == (x + 1.5).cumsum().cumsum().tolist()
        sizes = tvmreg.artifacts.reading.manifest_at("m.so")["sizes"]
        assert sizes["weights"] == max(size, 160)
        assert (sizes["workspace"] > 2048) == (size == 1024)


@pytest.mark.parametrize(
    "option",
    [
        {"link-params": False},
        {"interface-api": "packed"},
        {"unpacked-api": False},
        {"workspace-byte-alignment": 24},
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(option):
    (error,) = refused(build_of, executor={"name": "aot", **option})
    assert (error.code, error.path) == ("aot-option", f"executor.{next(iter(option))}")


def test_the_command_follows_a_change_of_weights_alone_and_loading_needs_only_numpy(folder):
    np.save("x.npy", IMAGE)
    script = (
        "import sys; sys.modules.update(tvm=None, tvm_ffi=None, ml_dtypes=None)\n"
        "import numpy, tvmreg\n"
        "numpy.save('y.npy', tvmreg.select('dist').load()(numpy.load('x.npy')))"
    )
    models.write_builds(folder, a_vm=X86, own={"target": X86, "runtime": "crt"})
    for seed in (0, 1):
        onnx.save(network(seed), "m.onnx")
        rows = models.build("m.onnx")
        succeeded(python("-c", script))
        np.testing.assert_allclose(np.load("y.npy"), scores(network(seed)), rtol=1e-4)
    sizes = rows["own"]["sizes"]
    assert sizes["workspace"] == int(macros("dist/own.h")["MODEL_WORKSPACE_BYTES"])
    assert f"bytes.weights {sizes['weights']}" in " ".join(
        run("inspect", "dist/own.so").output.split()
    )
    (folder / "dist/own.h").unlink()
    assert models.statuses(models.build("m.onnx")) == {"a_vm": "unchanged", "own": "built"}
    assert (folder / "dist/own.h").exists()


def test_a_header_that_tvmreg_did_not_write_is_kept(folder):
    (folder / "m.h").write_text("/* Mine. */")
    (error,) = refused(built, relax_model("return R.add(x, x)"))
    assert (error.code, (folder / "m.h").read_text()) == ("foreign-file", "/* Mine. */")
    assert not (folder / "m.so").exists()


def test_a_library_that_loses_its_header_to_another_is_named():
    built(relax_model("return R.add(x, x)"))
    static = {"name": "crt", "system-lib": True}
    artifact = built(relax_model("return R.sum(x)"), "m.a", runtime=static)
    assert loud(artifact.findings) == [("other-build", "m.h no longer fits m.so")]


def test_the_same_inputs_give_the_same_bytes(folder):
    for name in "ab":
        built(network(), f"{name}/m.so")
    assert (folder / "a/m.so").read_bytes() == (folder / "b/m.so").read_bytes()
