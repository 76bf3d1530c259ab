from hypothesis import given, settings
from hypothesis import strategies as st

from tvmreg.signatures.dimensions import dimension, substituted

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
