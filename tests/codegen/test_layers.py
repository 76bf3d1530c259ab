"""Seeded layers of many shapes give onnxruntime's numbers, with each sort of vector unit."""

import pytest

import rules

LAYERS = (
    "matmul attention convolution winograd depthwise transposed pooling normalization reduction "
    "movement"
)
# Lanes and registers, as of AVX2, NEON, AVX-512 and a CPU without vectors. LLVM runs any here.
UNITS = [(8, 16), (4, 32), (16, 32), (1, 16)]


@pytest.mark.parametrize("layer", LAYERS.split())
@pytest.mark.parametrize("seed", range(5))
def test_a_layer_gives_onnxruntimes_numbers(networks, monkeypatch, layer, seed):
    from tvmreg.codegen.schedules.kernels import loops
    from tvmreg.codegen.schedules.pipeline import optimize
    from tvmreg.codegen.schedules.vector_unit import VectorUnit

    if seed % 2:
        monkeypatch.setattr(loops, "_WORTH_THREADS", 1)
    is_open, outside = seed == 4, rules.watch_bounds(monkeypatch) if seed == 2 else []
    graph = networks.generated([getattr(networks, layer)] * (1 if is_open else 2), seed, is_open)
    mod = optimize(rules.imported(graph), VectorUnit(*UNITS[seed % 4], True, True))
    assert all(rules.kernels(mod).values())
    graph.assert_gives(rules.results(mod, *graph.feed.values()))
    assert outside == []


def test_the_watch_sees_a_read_outside_a_tensor(tvm, np, monkeypatch):
    from tvmreg.codegen.schedules.kernels import loops

    def too_far(writer, extent, *lengths):
        return steps(writer, extent + 1, *lengths)

    steps, outside = loops.steps, rules.watch_bounds(monkeypatch)
    monkeypatch.setattr(loops, "steps", too_far)
    rules.results(rules.optimized(rules.function_of(tvm.relax.op.sum, (40,))), np.ones(40, "f"))
    assert outside == [40]


def test_one_library_takes_any_open_size(tvm, np):
    random, op = np.random.default_rng(0), tvm.relax.op
    weights = random.normal(size=(19, 29)).astype("float32")

    def scores(x):
        y = op.matmul(x, tvm.relax.const(weights))
        return op.nn.softmax(op.matmul(y, op.permute_dims(y)) * tvm.relax.const(0.01))

    built = tvm.relax.build(rules.optimized(rules.function_of(scores, ("n", 19))), "llvm")
    machine = tvm.relax.VirtualMachine(built, tvm.cpu())
    for size in [*range(35), 53, 256, 701]:
        x = random.normal(size=(size, 19)).astype("float32")
        powers = np.exp((x @ weights).astype(float) @ (x @ weights).T * 0.01)
        got = machine["main"](tvm.runtime.tensor(x)).numpy()
        np.testing.assert_allclose(got, powers / powers.sum(1, keepdims=True), 1e-4)


@pytest.mark.parametrize("size", [(14, 14), (7, 7), (61, 97)])
def test_winograd_is_used_and_stays_accurate(networks, np, size):
    graph = networks.Graph(0)
    graph.output(
        graph.op("Conv", graph.input(1, 64, *size), graph.weight(48, 64, 3, 3), pads=[1] * 4)
    )
    mod = rules.optimized(rules.imported(graph))
    # The packed filters have 4 by 4 or 6 by 6 places for each channel.
    depths = {int(p.ty.shape[1]) for name in rules.kernels(mod) for p in mod[name].params}
    assert (16 if size == (7, 7) else 36) * 64 in depths
    (got,), (expected,) = rules.results(mod, *graph.feed.values()), graph.expected()
    assert np.abs(got - expected).max() < 2e-5 * expected.std()
