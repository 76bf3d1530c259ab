"""Whole graphs: open sizes, functions, branches, loops and NaN."""

import pytest

import tvmreg

import models
import rules


def test_resizing_by_a_scale_uses_that_scale(m):
    model = m.parsed("""g(float[1,1,h,w] x) => (float[] y) <float[4] s = {1, 1, 0.5, 1.5}> {
        y = Resize<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">(x, "", s)
    }""")
    m.assert_like_onnxruntime(model, [m.normal(1, 1, 75, 75)], [m.normal(1, 1, 5, 7)])


@pytest.mark.parametrize("with_rules", [True, False])
def test_nan_comes_through_whatever_chooses_the_larger(m, np, with_rules):
    model = m.parsed("""g(float[1,1,20] x) => (float[] a, float[] b, float[] c, float[] d,
        float[] e, float[] f, float[] g) <float cap = {0.75}> {
        root = Sqrt(x)
        a = Min(root, cap)
        b = Max(x, root)
        c = Relu(root)
        d = Clip(root, cap)
        e = HardSigmoid(root)
        f = MaxPool<kernel_shape = [2], strides = [2]>(root)
        g = ReduceMax(root)
    }""")
    x = np.array([[[-1, 4, 4, -1, 1] * 4]], "float32")
    *each, pooled, largest = m.ours(model, x, with_rules=with_rules)
    assert all((np.isnan(y) == (x < 0)).all() for y in each)
    assert (np.isnan(pooled) == (x < 0).reshape(1, 1, 10, 2).any(3)).all()
    assert np.isnan(largest)


@pytest.mark.parametrize("with_rules", [True, False])
@pytest.mark.parametrize("dtype", ["float", "double", "float16"])
@pytest.mark.parametrize("attribute", ["pads = [1, 1, 1, 1]", "dilations = [2, 2]"])
def test_the_greatest_of_minus_infinity_is_minus_infinity(m, np, attribute, dtype, with_rules):
    model = m.parsed(f"""g({dtype}[1,1,6,6] x) => ({dtype}[] y, int64[] i) {{
        y, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2], {attribute}>(x)
    }}""")
    x = np.full((1, 1, 6, 6), -np.inf, {"float": "float32"}.get(dtype, dtype))
    x[0, 0, 0, 0], x[0, 0, 4, 4] = 1, np.finfo(x.dtype).min
    results, expected = m.ours(model, x, with_rules=with_rules), m.by_onnxruntime(model, {"x": x})
    assert [each.tolist() for each in results] == [each.tolist() for each in expected]


@pytest.mark.parametrize("sizes", ["?,?", "-1,-1", "batch-size,batch+size", "a b,a_b"])
def test_open_sizes_are_independent_however_they_are_written(m, sizes):
    model = m.parsed("g(float[a,b] x) => (float[] y) { y = Transpose(x) }")
    for dimension, size in zip(
        model.graph.input[0].type.tensor_type.shape.dim, sizes.split(","), strict=True
    ):
        dimension.Clear()
        if size != "?":
            setattr(dimension, *(("dim_value", -1) if size == "-1" else ("dim_param", size)))
    x = m.normal(3, 4)
    assert (m.ours(model, x)[0] == x.T).all()


def test_two_open_sizes_broadcast_either_way_and_else_are_refused(m):
    model = m.parsed("g(float[a,3] x, float[b,c] y) => (float[] z) { z = Add(x, y) }")
    shapes = [((4, 3), (4, 3)), ((1, 3), (4, 1)), ((4, 3), (1, 3)), ((0, 3), (1, 3))]
    m.assert_like_onnxruntime(model, *([m.normal(*a), m.normal(*b)] for a, b in shapes))
    with pytest.raises(Exception, match=r"the Add node .* a and b do not broadcast"):
        m.ours(model, m.normal(2, 3), m.normal(4, 3))


def test_sizes_come_from_shapes_and_from_values(m, np):
    model = m.parsed("""g(float[n] x, int64[2] shape) => (float[] best, int64[] places, float[] r,
        float[] same, float[] total) <int64[1] cap = {5}, int64[1] one = {1}, int64[1] back = {-1},
        int64[1] zero = {0}, float limit = {9}> {
        count = Shape(x)
        k = Min(count, cap)
        best, places = TopK(x, k)
        r = Reshape(x, shape)
        none = Slice(x, one, cap, zero, back)
        same = Concat<axis = 0>(none, x)
        is_large = Greater(x, limit)
        large = Compress(x, is_large)
        total = ReduceSum(large)
    }""")
    feeds = [m.normal(4), np.array([-1, 2])], [m.normal(12), np.array([0, 1])]
    m.assert_like_onnxruntime(model, *feeds)


def test_sizes_that_an_export_works_out_stay_known(m):
    model = m.parsed("""g(float[b,16,h] x) => (float[] y) <int64 one = {1}, int64[1] zero = {0},
        int64[1] rest = {-1}, int64[1] first = {1}> {
        shape = Shape(x)
        area = Gather(shape, one)
        real = Cast<to = 1>(area)
        root = Sqrt(real)
        side = Cast<to = 7>(root)
        sides = Unsqueeze(side, zero)
        batch = Slice(shape, zero, first)
        wanted = Concat<axis = 0>(batch, sides, sides, rest)
        y = Reshape(x, wanted)
    }""")
    main = m.imported(model)["main"]
    assert [str(size) for size in main.ret_ty.shape.values][::3] == ["b", "h"]
    assert "match_cast" not in main.script()


def test_nodes_may_stand_in_any_order(m):
    model = m.parsed("g(float[3] x) => (float[] y) { y = Add(a, b) b = Relu(a) a = Neg(x) }")
    m.assert_like_onnxruntime(model, [m.normal(3)])


def test_functions_are_expanded_with_their_attributes(m):
    model = m.parsed("""g(float[n,4] x) => (float[] y, float[] z) {
        y = own.Leaky<slope = 0.5>(x)
        z = own.Leaky(y)
    }
    <domain: "own", opset_import: ["": 18]>
    Leaky<slope: float = 0.25>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""")
    m.assert_like_onnxruntime(model, [m.normal(3, 4)])


def test_a_run_takes_one_branch_whose_shape_is_its_own(m, np):
    model = m.parsed("""g(float[n] x, bool doubles, int64[1] at) => (float[] y) {
        chosen = If(doubles) <
            then_branch = a() => (float[] t) { t = Concat<axis = 0>(x, x) },
            else_branch = b() => (float[] e) { e = Gather(x, at) }
        >
        y = Relu(chosen)
    }""")
    x = m.normal(3)
    # The index is out of range where its branch is not taken.
    feeds = [x, np.array(True), np.array([2**40])], [x, np.array(False), np.array([-1])]
    m.assert_like_onnxruntime(model, *feeds)


LOOP = """g(float[3] x) => (float[] last, float[] all) <int64 most = {%d}, bool on = {1},
    float limit = {20}> {
    last, all = Loop(most, on, x) <body = step(int64 i, bool going, float[3] old)
        => (bool further, float[3] new, float[3] shown) {
        count = Cast<to = 1>(i)
        twice = Add(old, old)
        new = Add(twice, count)
        shown = Identity(new)
        total = ReduceSum<keepdims = 0>(new)
        further = %s
    }>
}"""


@pytest.mark.parametrize(("most", "further"), [(4, "Identity(going)"), (6, "Less(total, limit)")])
def test_a_loop_with_a_known_trip_count_may_end_early(m, np, most, further):
    starts = ([np.full(3, start, "float32")] for start in (1, 30, -9))
    m.assert_like_onnxruntime(m.parsed(LOOP % (most, further)), *starts)


def test_an_lstm_takes_any_length_and_batch(m, np):
    import onnx

    model = m.parsed("""g(float[t,b,5] x) => (float[] y, float[] h) {
        y, h = LSTM<hidden_size = 7, direction = "bidirectional">(x, w, r)
    }""")
    for name, depth in (("w", 5), ("r", 7)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(m.normal(2, 28, depth), name))
    m.assert_like_onnxruntime(model, [m.normal(1, 1, 5)], [m.normal(33, 3, 5)])


def test_sequences_are_worked_out_when_importing(m):
    model = m.parsed("""g(float[n,6] x) => (float[] y) <int64 two = {2}, int64 last = {-1}> {
        parts = SplitToSequence<axis = 1>(x, two)
        end = SequenceAt(parts, last)
        fewer = SequenceErase(parts)
        front = Constant<value_int = 0>()
        turned = SequenceInsert(fewer, end, front)
        y = ConcatFromSequence<axis = 0, new_axis = 1>(turned)
    }""")
    m.assert_like_onnxruntime(model, [m.normal(3, 6)])


@pytest.mark.parametrize("target", ["nvidia/nvidia-a100", "c"])
def test_kernels_in_steps_and_sizes_from_values_compile_beyond_llvm(m, folder, target):
    model = m.parsed("""g(float[1,n,4] boxes, float[1,2,n] scores) => (int64[] kept, float[] y,
        float[] z) <int64[1] most = {5}, int64 axis = {1}, float[3] scales = {1, 1, 1.3}> {
        kept = NonMaxSuppression(boxes, scores, most)
        sums = CumSum(boxes, axis)
        y = ReduceLogSumExp(sums)
        z = Resize<mode = "linear">(scores, "", scales)
    }""")
    path = "a.tar" if target == "c" else "a.so"
    artifact = tvmreg.build_config(target).compile(m.imported(model), path)
    assert [each.code for each in artifact.findings if each.severity != "note"] == []


def test_tuning_records_for_tvms_own_import_fit_the_costly_kernels(m, tvm):
    import onnx
    from tvm.relax.frontend.onnx import from_onnx
    from tvm_ffi import structural_hash

    model = m.parsed("""g(float[1,3,8,8] x) => (float[1,5] y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w, b)
        r = Relu(c)
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
        f = Flatten(p)
        d = Gemm<transB = 1>(f, v)
        y = Softmax(d)
    }""")
    for name, shape in (("w", (4, 3, 3, 3)), ("b", (4,)), ("v", (5, 64))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(m.normal(*shape), name))

    def workloads(mod):
        with tvm.target.Target("llvm"):
            fused = tvm.relax.get_pipeline("zero")(mod)
        return {structural_hash(fused[name]) for name in rules.kernels(fused)}

    assert workloads(m.imported(model)) == workloads(from_onnx(model))


@pytest.mark.parametrize("end", [2**63 - 1, 2**31 - 1, 10**9])
def test_a_slice_to_a_far_end_takes_only_the_memory_that_it_needs(m, folder, end):
    m.saved(f"""g(float[1,t,64] x) => (float[] y)
        <int64[6] p = {{0, 1, 0, 0, 0, 0}}, int64[1] one = {{1}}, int64[1] end = {{{end}}}> {{
        a = Pad(x, p)
        b = Slice(a, one, end, one)
        c = Softmax(b)
        y = Softmax(c)
    }}""")
    assert models.statuses(models.verify("m.onnx")) == {"default": "right"}


def test_a_size_that_stands_twice_beside_minus_one(m):
    model = m.parsed("""g(float[n,k] x) => (float[] y) <int64[1] rest = {-1}> {
        n = Shape<end = 1>(x)
        shape = Concat<axis = 0>(n, n, rest)
        y = Reshape(x, shape)
    }""")
    m.assert_like_onnxruntime(model, [m.normal(2, 6)], [m.normal(3, 3)])


@pytest.mark.parametrize("count", [5, 200])
def test_a_constant_zero_keeps_nan_and_infinity(m, np, count):
    model = m.parsed(f"""g(float[{count}] x) => (float[] a, float[] b, float[] c, float[] d)
        <float zero = {{0}}> {{
        a = Mul(x, zero)
        b = Mul(zero, x)
        c = Div(zero, x)
        d = Div(x, zero)
    }}""")
    x = np.resize(np.array([np.nan, np.inf, 0, -2, 3], "float32"), count)
    m.assert_like_onnxruntime(model, [x])


@pytest.mark.parametrize(
    ("type_", "dtype", "ends"),
    [
        ("int64", "int64", [(5 * 10**9, 5 * 10**9 + 3, 1), (7, -2, -3)]),
        ("float", "float32", [(0, 0.3, 0.1), (0, 1, 0.04), (2, 1, 0.5)]),
    ],
)
def test_a_range_between_inputs_has_its_length(m, np, type_, dtype, ends):
    inputs = ", ".join(f"{type_} {name}" for name in "abc")
    model = m.parsed(f"g({inputs}) => ({type_}[] y) {{ y = Range(a, b, c) }}")
    m.assert_like_onnxruntime(model, *([np.array(n, dtype) for n in each] for each in ends))


@pytest.mark.parametrize("condition", ["yes", '""'])
def test_a_loop_runs_no_step_after_its_end(m, np, condition):
    model = m.parsed(f"""g(int64 a, int64 b) => (int64[] c, int64[] d, int64[] rests)
        <int64 most = {{12}}, bool yes = {{1}}, int64 zero = {{0}}> {{
        c, d, rests = Loop(most, {condition}, a, b) <body = step(int64 i, bool go, int64 p, int64 q)
            => (bool more, int64 next, int64 rest, int64 row) {{
            next = Identity(q)
            rest = Mod(p, q)
            row = Identity(rest)
            more = Greater(rest, zero)
        }}>
    }}""")
    m.assert_like_onnxruntime(model, *(list(map(np.array, pair)) for pair in [(12, 18), (34, 21)]))


@pytest.mark.parametrize("size", ["3", "n"])
def test_a_loop_may_have_more_steps_than_its_tensor_has_rows(m, np, size):
    model = m.parsed(f"""g(float[{size}] x) => (float[] y)
        <int64 most = {{6}}, bool yes = {{1}}, float zero = {{0}}> {{
        y = Loop(most, yes, zero) <body = step(int64 i, bool go, float s) => (bool more, float t) {{
            v = Gather(x, i)
            t = Add(s, v)
            more = Greater(v, zero)
        }}>
    }}""")
    feeds = ([np.array(row, "float32")] for row in ([1, 2, -4], [1, -3, 5]))
    m.assert_like_onnxruntime(model, *feeds)


@pytest.mark.parametrize("size", ["n", "30"])
def test_no_branch_uses_memory_that_only_the_other_allocates(m, np, folder, size):
    branch = "{0}() => (float[] {0}y) {{ {0}a = Softmax(x) {0}b = {1}({0}a) {0}y = Softmax({0}b) }}"
    yes, no = branch.format("t", "Exp"), branch.format("e", "Neg")
    m.saved(f"""g(bool c, float[{size},40] x) => (float[] z) {{
        y = If(c) <then_branch = {yes}, else_branch = {no}>
        w = Softmax(y)
        z = Softmax(w)
    }}""")
    names = ["cpu", "default", "default_build"]
    models.write_builds(folder, **{n: {"target": models.X86, "pipeline": n} for n in names})
    for way in (True, False):
        np.save("c.npy", way)
        rows = models.verify("m.onnx", "--input=c=c.npy")
        assert models.statuses(rows) == dict.fromkeys(names, "right")
