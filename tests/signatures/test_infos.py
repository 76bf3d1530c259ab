import json
import pickle
import random
from functools import cache
from itertools import product

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvmreg
from tvmreg.bridge import relax_types
from tvmreg.signatures import FuncStructInfo, base_check, derive_call, from_json, parse
from tvmreg.signatures.dimensions import dimension, substituted
from tvmreg.signatures.real import to_tvm

from helpers import ROOT, python, refused, rows, run, succeeded

ROWS = rows("signatures.jsonl")
MATMUL = '(Tensor((n, k), "float32"), Tensor((k, m), "float32")) -> Tensor((n, m), "float32")'


def of(op):
    return [pytest.param(row, id=str(row["id"])) for row in ROWS if row["op"] == op]


@pytest.mark.parametrize("row", of("base"))
def test_base_check_agrees_with_the_record(row):
    assert base_check(from_json(row["base"]), from_json(row["derived"])).name == row["result"]


@pytest.mark.parametrize("row", of("call"))
def test_calls_agree_with_the_record(row):
    call = from_json(row["func"]), *([*map(from_json, row.get(k, ()))] for k in ("args", "ty_args"))
    if "refused" in row:
        (error,) = refused(derive_call, *call, strict=False)
        assert error.code == f"call-{row['refused']}"
        assert "index" not in row or error.path == f"args[{row['index']}]"
    else:
        assert derive_call(*call, strict=False).to_json() == row["ret"]


@pytest.mark.parametrize("row", of("construct"))
def test_construction_agrees_with_the_record(row):
    if row["accepted"]:
        assert from_json(row["type"]).to_json() == row["type"]
    else:
        assert refused(from_json, row["type"])


def test_a_result_that_divides_by_zero_blames_the_call():
    (error,) = refused(derive_call, parse("(Shape([k])) -> Shape([4 // k])"), [parse("Shape([0])")])
    assert (error.code, error.message.endswith("where k is 0")) == ("call-dimension", True)


def test_tvmscripts_own_spelling_is_read():
    script = '(x: R.Tensor(("n", 4), dtype="int8"), y: R.Object) -> R.Tensor(("n",), "int8")'
    assert str(parse(script)) == '(Tensor((n, 4), "int8"), Object) -> Tensor((n,), "int8")'


def test_every_recorded_info_prints_parses_pickles_and_fits_the_schema():
    schema = jsonschema.Draft7Validator(json.loads((ROOT / "schemas/signature.json").read_text()))
    written = [row[key] for row in ROWS for key in ("base", "derived", "func") if key in row]
    for data in written:
        info = from_json(data)
        schema.validate(data)
        assert (
            info
            == parse(str(info))
            == from_json(info.to_json())
            == pickle.loads(pickle.dumps(info))
        )
        assert hash(info) == hash(parse(str(info)))
    assert not schema.is_valid({"kind": "tensor", "shap": [1]})


def test_functions_hold_tvms_rules():
    typed, opaque = parse(MATMUL), FuncStructInfo(derive_func="by_ty_args")
    assert (str(typed), typed.is_opaque, typed.purity) == (MATMUL, False, True)
    assert (opaque.params, opaque.is_opaque, opaque.purity) == (None, True, False)
    assert not FuncStructInfo([]).is_opaque
    for more in ({"params": []}, {"ret": typed.ret}):
        assert refused(FuncStructInfo, derive_func="by_ty_args", **more)
    with pytest.raises(AttributeError):
        typed.purity = False
    assert parse('R.Tensor(["n", 4], dtype="int8")') == parse('Tensor((n, 2 + 2), "int8")')


@pytest.mark.parametrize(
    ("signature", "args", "path", "said"),
    [
        ("(Shape([n, k]), Shape([k])) -> Shape", ["[2, 3]", "[5]"], "args[1]", "5 for k"),
        ("(Shape([n, n, n])) -> Shape", ["[a, 2, 3]"], "args[0]", "for n"),
        ("(Shape([n]), Shape([n])) -> Shape", ["[a]", "[a + 1]"], "args[1]", "for n"),
        ("(Shape([n + 1]), Shape([n])) -> Shape", ["[5]", "[7]"], "args[0]", "n is 7"),
        ("(Shape([n + 1]), Shape([n + 2])) -> Shape", ["[5]", "[9]"], "args[1]", "n is 4"),
        ("(Shape([2 * n])) -> Shape", ["[7]"], "args[0]", "2 * n"),
        ("(Shape([n])) -> Shape([n - 8])", ["[7]"], "ret", "n is 7"),
        ("(Shape([2, 3])) -> Object", ["[a, a]"], "args[0]", "where a is 2"),
        (
            "(Shape([n * m]), Shape([2 * n, 2 * m])) -> Object",
            ["[7]", "[4, 6]"],
            "args[0]",
            "m is 3",
        ),
        ("(Shape([4]), Shape([n, n])) -> Object", ["[a]", "[a, 5]"], "args[1]", "n is 4"),
    ],
)
def test_strict_refuses_what_tvm_lets_through(signature, args, path, said):
    call = parse(signature), [parse(f"Shape({arg})") for arg in args]
    assert derive_call(*call, strict=False)
    (error,) = refused(derive_call, *call)
    assert (error.path, said in error.message) == (path, True)


def test_strict_takes_what_may_be_right():
    args = [parse('Tensor((k, a), "float32")'), parse('Tensor((3, n), "float32")')]
    assert str(derive_call(parse(MATMUL), args)) == 'Tensor((k, n), "float32")'


WORDS = "Tensor Tuple Callable Shape Prim Object ( ( ) ) [ ] , , ->"
WORDS += " n 0 2 -1 // % * ndim= 'int8' None *a"


@settings(max_examples=1500)
@given(st.text() | st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join))
def test_any_text_gives_an_info_or_a_config_error(text):
    try:
        info = parse(text)
    except tvmreg.ConfigError:
        return
    assert parse(str(info)) == info


@pytest.mark.parametrize(
    "text",
    [
        "Tensor((open('ran', 'w'),))",
        "open('ran', 'w')",
        "Tensor((n // 0,))",
        "Tensor((9 ** 9,))",
        "Tuple(" * 5000,
        f"Shape([{'(a + b + c + d) * ' * 40}a])",
        f"Shape([{'9' * 30}])",
    ],
    ids=lambda text: text[:20],
)
def test_text_is_never_run_and_never_blows_up(folder, text):
    assert refused(parse, text)
    assert not list(folder.iterdir())


expressions = st.recursive(
    st.sampled_from(["a", "b", "1", "2", "3", "4", "6"]),
    lambda inner: st.builds(
        "({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "//", "%"]), inner
    ),
    max_leaves=6,
)


@settings(max_examples=1000)
@given(expressions, st.integers(0, 20), st.integers(0, 20))
def test_simplifying_keeps_the_value(text, a, b):
    try:
        expected = eval(text, {"a": a, "b": b})
    except ZeroDivisionError:
        return
    simplified = substituted(dimension(text), {"a": dimension("a"), "b": dimension("b")})
    assert eval(str(simplified), {"a": a, "b": b}) == expected


def random_info(rng, names, depth=0):
    kind = rng.choice(
        ["tensor"] * 5 + ["shape", "prim", "object"] + ["tuple", "func"] * (depth < 1)
    )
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
            expected = from_json(relax_types._Reader().read(result))
            ours = derive_call(func, args, strict=False)
            # TVM's simplifier may write an equal dimension otherwise, so let it judge.
            assert (
                ours == expected or relax.analysis.type_base_check(result, to_tvm(ours, leaf)) == 3
            )
    assert taken > 300


def test_the_command():
    args = ['Tensor((2, 3), "float32")', '{"kind": "tensor", "shape": [5, 4], "dtype": "float32"}']
    assert run("signature", MATMUL).stdout == MATMUL + "\n"
    assert run("signature", MATMUL, *args, "--lenient").stdout == 'Tensor((2, 4), "float32")\n'
    result = run("signature", MATMUL, *args)
    assert (result.exit_code, "argument 1 has 5 for k" in result.stderr) == (1, True)
    assert "unknown function" in run("signature", "acme.nosuch").stderr


def test_nothing_of_this_is_imported_until_it_is_used():
    script = (
        "import sys, tvmreg; tvmreg.build_config('c'); print('tvmreg.signatures' in sys.modules)"
    )
    assert succeeded(python("-c", script, env={"TVMREG_PLUGINS": None})) == "False\n"


def test_strict_never_refuses_a_call_that_some_sizes_allow():
    rng, ours, theirs = (
        random.Random(0),
        ["n", "m", "2 * n", "n * m", "m + 1", "3"],
        ["a", "b", "a + 1", "2 * b", "2", "6"],
    )
    refusals = 0
    for _ in range(400):
        sizes, given = rng.choices(ours, k=3), rng.choices(theirs, k=3)
        func, arg = (
            parse(f"(Shape([{', '.join(sizes)}])) -> Object"),
            parse(f"Shape([{', '.join(given)}])"),
        )
        try:
            derive_call(func, [arg])
        except tvmreg.ConfigError:
            refusals += 1
            holds = compile(" and ".join(map("{} == {}".format, sizes, given)), "sizes", "eval")
            values = (dict(zip("nmab", each, strict=True)) for each in product(range(7), repeat=4))
            assert not any(eval(holds, each) for each in values), (sizes, given)
    assert refusals > 100
