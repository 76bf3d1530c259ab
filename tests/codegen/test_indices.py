"""Simplifying an index never changes its value, and what is claimed of it holds."""

import itertools
import operator

from hypothesis import given, settings
from hypothesis import strategies as st

# A tree is an axis's number, or an operator with a tree and then a tree, a number or the size.
TREES = st.recursive(
    st.sampled_from(["a", "b", "c"]),
    lambda trees: st.one_of(
        st.tuples(st.sampled_from(["add", "sub"]), trees, trees | st.integers(-9, 9)),
        st.tuples(
            st.sampled_from(["mul", "floordiv", "mod"]),
            trees,
            st.sampled_from([1, 2, 3, 4, 6, 12, "n", ("mul", "n", 2), ("add", "n", 1)]),
        ),
    ),
    max_leaves=8,
)


def value(tree, names):
    if isinstance(tree, tuple):
        return getattr(operator, tree[0])(value(tree[1], names), value(tree[2], names))
    return names.get(tree, tree)


@settings(max_examples=300)
@given(tree=TREES)
def test_an_index_has_the_value_that_python_gives(tree):
    from tvmreg.codegen.schedules.formulas.indices import Axis, Index, OpenSize
    from tvmreg.codegen.schedules.formulas.nodes import replaced

    size = OpenSize("n", is_extent=True)
    leaves = {"a": Axis(4), "b": Axis(3), "c": Axis(Index.of(size)), "n": size}
    index = value(tree, {name: Index.of(leaf) for name, leaf in leaves.items()})
    for a, b, (c, n) in itertools.product([0, 1, 3], [0, 2], [(0, 1), (2, 3), (1, 4)]):
        numbers = {"a": a, "b": b, "c": c, "n": n}
        point, expected = {leaves[k]: Index.of(v) for k, v in numbers.items()}, value(tree, numbers)
        assert replaced(index, point).number == replaced(index.recombined, point).number == expected
        assert expected >= 0 or not index.is_natural
        if index.bounds:
            low, high = (replaced(end, point).number for end in index.bounds)
            assert low <= expected <= high
