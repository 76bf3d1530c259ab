"""A fault in a pass or a pipeline is wrong, even if the result hides it. Rounding is not."""

import pytest

import tvmreg
from tvmreg import PipelineDef

import models
import rules
from helpers import plugin
from models import X86, loud

PARAMETERS = 'x: R.Tensor((24, 40), "float32"), w: R.Tensor((40, 40), "float32")'
# Each ends a model whose value `y` is at fault.
HIDING = {
    "plain": "y",
    "softmax": "R.nn.softmax(R.matmul(y, w) * R.const(0.001))",
    "argmax": "R.argmax(R.matmul(y, w), axis=1)",
    "scale": "R.matmul(y, w) * R.const(2e-6) + x",
}


@pytest.fixture(autouse=True)
def np(tvm, folder):
    import numpy

    return numpy


def model(*lines, parameters=PARAMETERS):
    """The lines, in a dataflow block. The last gives the result."""
    body = [*lines[:-1], f"result = {lines[-1]}", "R.output(result)"]
    block = ["with R.dataflow():", *(f"    {line}" for line in body), "return result"]
    return models.relax_model(*block, parameters=parameters)


def rewriting(tvm, **changes):
    """A pass that replaces each call of an operator, by the last word of its name."""

    def replaced(call):
        rule = changes.get(getattr(call.op, "name", "").rpartition(".")[2])
        return rule(*call.args) if rule else call

    @tvm.relax.expr_functor.mutator
    class Rewriter(tvm.relax.PyExprMutator):
        def visit_call_(self, call):
            return replaced(self.visit_expr_post_order(call))

    def run(mod):
        rewriter = Rewriter(mod)
        rewriter.builder_.update_func(mod.get_global_var("main"), rewriter.visit_expr(mod["main"]))
        return rewriter.builder_.get()

    return run


def under_a_plugin(mod, own_pass, then_ours=False, **keywords):
    def run(mod, target):
        mod = own_pass(mod)
        return tvmreg.pipeline("cpu").run(mod, target) if then_ours else mod

    registry = tvmreg.Registry(plugins=[plugin(pipelines=[PipelineDef("mine", run)])])
    build = registry.build_config({"target": X86, "pipeline": "mine"})
    return loud(build.verify(mod, build.compile(mod, "a.so"), **keywords))


def before_ours(monkeypatch, own_pass):
    """Make a pass a part of the built-in pipeline."""
    from tvmreg.builtin.cpu.code import pipeline

    optimized = pipeline._optimized
    monkeypatch.setattr(pipeline, "_optimized", lambda mod, cpu: optimized(own_pass(mod), cpu))


def assert_wrong(found, word):
    assert [code for code, _ in found] == ["wrong-result"], found
    assert word in found[0][1].partition("the kernel ")[2].partition(" is wrong")[0], found


@pytest.mark.parametrize("ending", ["y", "y * R.const(0.0)"])
def test_a_fault_in_the_lowering_of_builds_is_not_the_references_too(tvm, monkeypatch, ending):
    from tvmreg.bridge import compiling

    lowered, faulty = compiling.lowered, rewriting(tvm, relu=tvm.relax.op.abs)
    monkeypatch.setattr(compiling, "lowered", lambda mod, *rest: lowered(faulty(mod), *rest))
    mod = model("y = R.nn.relu(x)", ending)
    assert_wrong(loud(models.verified(mod, X86, keys={"pipeline": "default"})), "abs")


@pytest.mark.parametrize("ending", [*HIDING.values(), "R.maximum(R.matmul(y, w), R.const(1e6))"])
def test_a_fault_in_a_pass_of_ours_is_named_whatever_follows(tvm, monkeypatch, ending):
    before_ours(monkeypatch, rewriting(tvm, relu=tvm.relax.op.abs))
    assert_wrong(loud(models.verified(model("y = R.nn.relu(x)", ending), X86)), "abs")


def test_a_small_fault_is_told_from_rounding(tvm, monkeypatch):
    op = tvm.relax.op
    before_ours(monkeypatch, rewriting(tvm, tanh=lambda x: op.tanh(x) * tvm.relax.const(1.002)))
    found = loud(models.verified(model("y = R.tanh(R.matmul(x, w))", HIDING["scale"]), X86))
    assert_wrong(found, "multiply")


@pytest.mark.parametrize("then_ours", [False, True])
@pytest.mark.parametrize("ending", HIDING)
def test_a_fault_in_a_plugins_pass_is_named(tvm, ending, then_ours):
    mod = model("y = R.nn.relu(x)", HIDING[ending])
    assert_wrong(under_a_plugin(mod, rewriting(tvm, relu=tvm.relax.op.abs), then_ours), "abs")


def test_a_plugins_value_that_the_result_does_not_show_is_a_warning(tvm):
    mod = model("y = R.nn.relu(x)", "y * R.const(0.0)")
    ((code, message),) = under_a_plugin(mod, rewriting(tvm, relu=tvm.relax.op.abs))
    assert (code, "abs" in message) == ("changed-value", True)


def test_a_plugin_may_give_a_name_to_another_value(tvm):
    op, half = tvm.relax.op, tvm.relax.const(0.5)
    moved = rewriting(tvm, negative=lambda x: x * half, exp=lambda y: op.exp(y / -half))
    assert under_a_plugin(model("y = R.negative(x)", "z = R.exp(y)", "R.matmul(z, w)"), moved) == []


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_plugin_may_lower_the_model_itself(tvm, is_sound):
    faulty = rewriting(tvm, **({} if is_sound else {"relu": tvm.relax.op.abs}))
    lower = tvm.relax.get_pipeline("default_build")
    mod = model("parts = R.split(x, 2)", "y = parts[0]", "R.nn.relu(y)")
    found = under_a_plugin(mod, lambda mod: lower(faulty(mod)))
    assert [code for code, _ in found] == ([] if is_sound else ["wrong-result"])


def test_a_plugin_may_compute_in_a_shorter_type(tvm):
    op = tvm.relax.op
    short = rewriting(tvm, tanh=lambda x: op.astype(op.tanh(op.astype(x, "float16")), "float32"))
    assert under_a_plugin(model("R.matmul(R.tanh(x), w)"), short) == []


def rounding_otherwise(tvm, np):
    """A pass after which each matmul is off by 1e-5 of its size, as with Winograd."""
    noise = np.random.default_rng(0).normal(size=(24, 40)).astype("float32") * 1e-5 * 40**0.5
    return rewriting(tvm, matmul=lambda x, w: tvm.relax.op.matmul(x, w) + tvm.relax.const(noise))


@pytest.mark.parametrize(
    "ending",
    [
        "R.nn.relu(y)",
        "R.nn.softmax(y)",
        "R.tanh(y * R.const(10.0))",
        "R.exp(y)",
        "R.nn.gelu(y) + R.const(1000.0) - R.const(1000.0)",
    ],
)
def test_rounding_that_an_operator_magnifies_is_right(tvm, np, monkeypatch, ending):
    fuse = tvm.relax.get_pipeline("zero")
    before_ours(monkeypatch, lambda mod: fuse(rounding_otherwise(tvm, np)(mod)))
    assert loud(models.verified(model("y = R.matmul(x, w)", ending), X86)) == []


@pytest.mark.parametrize("is_ours", [True, False])
def test_rounding_that_flips_a_threshold_is_no_fault(tvm, np, monkeypatch, is_ours):
    fuse = tvm.relax.get_pipeline("zero")

    def own_pass(mod):
        return fuse(rounding_otherwise(tvm, np)(mod))

    mod = model("y = R.matmul(x, w) * R.const(100.0)", "y - R.floor(y)")
    if is_ours:
        before_ours(monkeypatch, own_pass)
    found = loud(models.verified(mod, X86)) if is_ours else under_a_plugin(mod, own_pass)
    assert [code for code, _ in found] == ["rounding-adds-up", "not-run"]


def test_a_fused_threshold_that_the_devices_fma_flips_is_no_fault(tvm, tool):
    tool("qemu-aarch64")
    mod = model("y = R.matmul(x, w) * R.const(3000.0)", "y - R.floor(y)")
    found = loud(models.verified(mod, "raspberry-pi/4b-aarch64"))
    assert [code for code, _ in found] == ["rounding-adds-up", "not-run"]


def test_a_fault_in_a_public_kernel_is_named(tvm, monkeypatch):
    def adding(number):
        x = tvm.te.placeholder((64,))
        function = tvm.te.create_prim_func([x, tvm.te.compute((64,), lambda i: x[i] + number)])
        return tvm.IRModule({"main": function})

    before_ours(monkeypatch, lambda mod: adding(1.01))
    assert_wrong(loud(models.verified(adding(1.0), X86)), "main")


@pytest.mark.parametrize(("operator", "code"), [("nn.relu", "not-run"), ("abs", "wrong-result")])
def test_without_a_twin_the_results_are_still_compared(tvm, operator, code):
    runs = iter(
        [model(f"R.{operator}(x)"), model("R.call_pure_packed('absent', x, ty_args=R.Any)")]
    )
    found = under_a_plugin(model("R.nn.relu(x)"), lambda mod: next(runs))
    assert found[0][0] == code


def test_a_library_whose_pipeline_is_not_here_is_not_run(tvm):
    mod = model("R.nn.relu(x)")
    assert under_a_plugin(mod, lambda mod: mod) == []
    ((code, message),) = loud(tvmreg.artifact("a.so").build.verify(mod, "a.so"))
    assert (code, "mine" in message) == ("not-run", True)


def test_a_library_of_another_version_of_our_pipeline_is_not_run(tvm, folder):
    mod, build = model("R.nn.relu(x)"), tvmreg.build_config(X86)
    library = folder / build.compile(mod, "a.so").path
    old = f'"tvmreg":"{tvmreg.__version__}"'.encode()
    library.write_bytes(library.read_bytes().replace(old, old.replace(b':"0', b':"9')))
    ((code, message),) = loud(build.verify(mod, "a.so"))
    assert (code, "tvmreg 9" in message) == ("not-run", True)


def network(tvm, np):
    """Its images have as many channels as rows and columns, so no shape gives a layout away."""
    relax, op, random = tvm.relax, tvm.relax.op, np.random.default_rng(0)

    def weight(*shape):
        return relax.const(
            (random.normal(size=shape) / np.prod(shape[1:]) ** 0.5).astype("float32")
        )

    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((1, 32, 32, 32), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            y = op.nn.conv2d(x, weight(32, 32, 3, 3), padding=1)
            norm = [weight(32), weight(32), weight(32), op.exp(weight(32))]
            y = builder.emit(op.nn.relu(op.nn.batch_norm(y, *norm, axis=1, training=False)[0]))
            y = op.sigmoid(op.nn.conv2d(y, weight(32, 1, 3, 3), padding=1, groups=32)) + y
            y = op.nn.max_pool2d(op.nn.conv2d(y, weight(32, 32, 1, 1)), (2, 2), (2, 2))
            y = op.nn.softmax(op.matmul(op.mean(y, axis=[2, 3]), weight(32, 10)))
            result = builder.emit_output(op.argmax(y, axis=1))
        builder.emit_func_output(result)
    return builder.get()


def after_ours(monkeypatch, own_pass):
    from tvmreg.builtin.cpu.code import pipeline

    optimized = pipeline._optimized
    monkeypatch.setattr(pipeline, "_optimized", lambda mod, cpu: own_pass(optimized(mod, cpu)))


def generated_kernels(mod):
    kernels = (name for name, each in mod.functions_items() if "tvmreg.layout" in each.attrs)
    return sorted(name.name_hint for name in kernels)


@pytest.mark.parametrize("target", ["llvm -mcpu=x86-64-v3", "raspberry-pi/4b-aarch64"])
def test_the_generated_kernels_of_a_network_are_right(tvm, np, tool, target):
    for name in ("qemu-aarch64", "qemu-x86_64"):
        tool(name)
    assert loud(models.verified(network(tvm, np), target)) == []


def test_a_fault_in_any_generated_kernel_is_named_though_an_argmax_hides_it(tvm, np, monkeypatch):
    from tvm_ffi import structural_map

    mod, tirx = network(tvm, np), tvm.tirx
    names = generated_kernels(tvmreg.pipeline("cpu").run(mod, tvmreg.target(X86)))
    assert len(names) > 4
    faulty = []

    def scaled(store):
        is_float = "float32" in str(store.value.ty.dtype)
        value = store.value * tirx.const(1.002, "float32") if is_float else store.value
        return tirx.BufferStore(store.buffer, value, store.indices)

    def with_fault(mod):
        kernel = mod[faulty[-1]]
        mod[faulty[-1]] = kernel.with_body(structural_map(kernel.body, (tirx.BufferStore, scaled)))
        return mod

    after_ours(monkeypatch, with_fault)
    for name in (name for name in names if "argmax" not in name):
        faulty.append(name)
        build = tvmreg.build_config(X86)
        assert_wrong(loud(build.verify(mod, build.compile(mod, "a.so", force=True))), f'"{name}"')


def test_a_fault_in_packing_weights_is_named_by_the_kernel_that_reads_them(tvm, np, monkeypatch):
    from tvm_ffi import structural_map

    def with_one_lost(constant):
        array = constant.value.numpy()
        if array.size == 32 * 32:  # Those of the pointwise convolution.
            array.reshape(-1)[np.argmax(array)] = 0
        return tvm.relax.const(array)

    def with_fault(mod):
        mod["main"] = structural_map(mod["main"], (tvm.ir.GenericConst, with_one_lost))
        return mod

    after_ours(monkeypatch, with_fault)
    assert_wrong(loud(models.verified(network(tvm, np), X86)), "conv2d")


@pytest.mark.parametrize("fault", [None, "threads", "blocks"])
def test_a_fault_that_only_large_open_sizes_reach_is_wrong(tvm, np, monkeypatch, fault):
    from tvmreg.codegen.schedules.kernels import products, writer

    def half_of_the_tasks(self, extent):
        return parallel_loop(self, extent // 2)

    def first_block_only(own, top, *rest):
        return rows_of_block(own, top * 0, *rest)

    parallel_loop, rows_of_block = writer.Writer.parallel_loop, products._rows_of_block
    if fault == "threads":
        monkeypatch.setattr(writer.Writer, "parallel_loop", half_of_the_tasks)
    elif fault == "blocks":
        monkeypatch.setattr(products, "_rows_of_block", first_block_only)
    weights = tvm.relax.const(np.random.default_rng(0).normal(size=(64, 32)).astype("f"))
    mod = rules.function_of(lambda x: tvm.relax.op.matmul(x, weights), ("n", 64))
    found = loud(models.verified(mod, X86))
    if fault:
        assert_wrong(found, "matmul")
    else:
        assert found == []
