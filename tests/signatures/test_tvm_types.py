import random
from functools import cache

from tvmreg.bridge import relax_types
from tvmreg.signatures import FuncStructInfo, base_check, derive_call, from_json
from tvmreg.signatures.tvm_types import tvm_type

from helpers import refused


def to_tvm(info, leaf):
    return tvm_type(info.to_json(), str(info), leaf)


def random_info(rng, names, depth=0):
    kinds = ["tensor"] * 5 + ["shape", "prim", "object"]
    if depth < 1:
        kinds += ["tuple", "func"]
    kind = rng.choice(kinds)
    x, y = rng.choice(names), rng.choice(names)
    choices = [
        x,
        x,
        y,
        2,
        2,
        4,
        f"{x}+1",
        f"2*{x}",
        f"{x}+{x}",
        f"{x}*{y}",
        f"({x}+3)//4",
        f"{x}%2",
    ]
    sizes = {
        "shape" if kind == "tensor" else "values": rng.choices(choices, k=rng.choice([1, 1, 2]))
    }
    sizes = rng.choice([sizes] * 6 + [{"ndim": 1}, {}])
    parts = [random_info(rng, names, depth + 1) for _ in range(2)] if depth < 1 else []
    own = {
        "tensor": {**sizes, **rng.choice([{"dtype": "float32"}] * 6 + [{"dtype": "int8"}, {}])},
        "shape": sizes,
        "prim": {"dtype": "int64"},
        "tuple": {"fields": parts},
        "func": {
            **rng.choice([{"params": parts[:1]}] * 3 + [{}]),
            "ret": parts[-1:] and parts[-1],
            "pure": rng.random() < 0.7,
        },
    }
    return {"kind": kind, **own.get(kind, {})}


def test_random_signatures_agree_with_real_tvm(tvm):
    rng, relax, taken = random.Random(7), tvm.relax, 0
    for _ in range(3000):
        leaf = cache(relax_types.leaf)
        base, derived = (from_json(random_info(rng, ["n", "m"])) for _ in range(2))
        theirs = relax.analysis.type_base_check(to_tvm(base, leaf), to_tvm(derived, leaf))
        assert base_check(base, derived) == theirs, (base, derived)

        func = FuncStructInfo(
            [base, derived][: rng.choice([1, 2])], from_json(random_info(rng, ["n", "m"], 1))
        )
        args = [from_json(random_info(rng, ["a", "b"])) for _ in func.params]
        real = to_tvm(func, leaf)
        call = relax.Call(relax.Var("f", real), [relax.Var("x", to_tvm(a, leaf)) for a in args])
        try:
            result = relax.analysis.derive_call_ret_type(real, call, relax.BlockBuilder())
        except ValueError:
            assert refused(derive_call, func, args, strict=False)
        else:
            taken += 1
            expected = from_json(relax_types._TypeReader().read(result))
            ours = derive_call(func, args, strict=False)
            # TVM's simplifier may write an equal dimension otherwise, so let it judge.
            assert (
                ours == expected or relax.analysis.type_base_check(result, to_tvm(ours, leaf)) == 3
            )
    assert taken > 300
