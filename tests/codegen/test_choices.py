"""Whatever tuning chooses for the rules, the kernels give the same numbers."""

import random

import pytest

import rules

LAYERS = "matmul attention convolution winograd depthwise pooling normalization reduction movement"


@pytest.mark.parametrize("layer", LAYERS.split())
@pytest.mark.parametrize("seed", range(2))
def test_any_picks_give_onnxruntimes_numbers(networks, layer, seed):
    from tvmreg.codegen.choices import choosing
    from tvmreg.codegen.schedules.pipeline import optimize
    from tvmreg.codegen.schedules.vector_unit import VectorUnit

    graph = networks.generated([getattr(networks, layer)], seed + 10, open_sizes=seed % 4 == 3)
    mod, unit = rules.imported(graph), VectorUnit(*[(8, 16), (4, 32)][seed % 2], True, True)
    with choosing({}) as kernels:
        optimize(mod, unit)
    choose, picks = random.Random(seed).choice, {}
    for key, kernel in kernels.items():
        own = picks[key] = {}
        while left := [pair for pair in kernel.write(own).offers.items() if pair[0] not in own]:
            name, offer = left[0]
            own[name] = choose([n for n in offer.options if n != offer.usual])
    with choosing(picks) as kernels:
        mod = optimize(mod, unit)
    assert any(o.taken != o.usual for each in kernels.values() for o in each.used.offers.values())
    assert all(rules.kernels(mod).values())
    graph.assert_gives(rules.results(mod, *graph.feed.values()))


def test_a_kernels_key_does_not_depend_on_a_weight(tvm):
    from tvmreg.codegen.choices import choosing

    def keys(factor, size):
        with choosing({}) as kernels:
            rules.optimized(rules.function_of(lambda x: x * tvm.relax.const(factor), (size,)))
        return list(kernels)

    assert keys(0.3, 40) == keys(7.5, 40) != keys(0.3, 41)
