import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvmreg
from tvmreg.signatures import parse

from helpers import refused

WORDS = "Tensor Tuple Callable Shape Prim Object ( ( ) ) [ ] , , ->"
WORDS += " n 0 2 -1 // % * ndim= 'int8' None *a"


def test_tvmscripts_own_spelling_is_read():
    script = '(x: R.Tensor(("n", 4), dtype="int8"), y: R.Object) -> R.Tensor(("n",), "int8")'
    assert str(parse(script)) == '(Tensor((n, 4), "int8"), Object) -> Tensor((n,), "int8")'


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
