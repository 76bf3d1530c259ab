import random
from itertools import product

import pytest

import tvmreg
from tvmreg.signatures import derive_call, from_json, parse

from helpers import refused, rows, run

ROWS = rows("signatures.jsonl")
MATMUL = '(Tensor((n, k), "float32"), Tensor((k, m), "float32")) -> Tensor((n, m), "float32")'


@pytest.mark.parametrize(
    "row", [row for row in ROWS if row["op"] == "call"], ids=lambda row: str(row["id"])
)
def test_calls_agree_with_the_record(row):
    call = from_json(row["func"]), *([*map(from_json, row.get(k, ()))] for k in ("args", "ty_args"))
    if "refused" in row:
        (error,) = refused(derive_call, *call, strict=False)
        assert error.code == f"call-{row['refused']}"
        assert "index" not in row or error.path == f"args[{row['index']}]"
    else:
        assert derive_call(*call, strict=False).to_json() == row["ret"]


def test_a_result_that_divides_by_zero_blames_the_call():
    (error,) = refused(derive_call, parse("(Shape([k])) -> Shape([4 // k])"), [parse("Shape([0])")])
    assert (error.code, error.message.endswith("where k is 0")) == ("call-dimension", True)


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


def test_the_command():
    args = ['Tensor((2, 3), "float32")', '{"kind": "tensor", "shape": [5, 4], "dtype": "float32"}']
    assert run("signature", MATMUL).stdout == MATMUL + "\n"
    assert run("signature", MATMUL, *args, "--lenient").stdout == 'Tensor((2, 4), "float32")\n'
    result = run("signature", MATMUL, *args)
    assert (result.exit_code, "argument 1 has 5 for k" in result.stderr) == (1, True)
    assert "unknown function" in run("signature", "acme.nosuch").stderr
