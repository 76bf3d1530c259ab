"""Small workloads, and schedules on them that together use every instruction of TVM's."""

import tvm
from tvm import te, tirx


def _module(*tensors):
    return tvm.IRModule({"main": te.create_prim_func(list(tensors))})


def chain(rows=64, name="A"):
    a = te.placeholder((rows, 64), name=name)
    b = te.compute((rows, 64), lambda i, j: a[i, j] * 2, name="B")
    return _module(a, te.compute((rows, 64), lambda i, j: b[i, j] + 1, name="C"))


def siblings():
    a = te.placeholder((64, 64), name="A")
    return _module(a, *(te.compute((64, 64), lambda i, j: a[i, j] * 2, name=n) for n in "BCD"))


def matmul(n=64, bias=False):
    a, b, d = (te.placeholder((n, n), name=name) for name in ("A", "B", "bias"))
    k = te.reduce_axis((0, n), "k")
    c = te.compute((n, n), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    if not bias:
        return _module(a, b, c)
    return _module(a, b, d, te.compute((n, n), lambda i, j: c[i, j] + d[i, j], name="D"))


def padded():
    a = te.placeholder((60,), name="A")
    inside = lambda i: tirx.if_then_else(tirx.all(i >= 2, i < 62), a[i - 2], 0.0)  # noqa: E731
    return _module(a, te.compute((64,), inside, name="B"))


def windows():
    def pooled(source, size, name):
        y, x = te.reduce_axis((0, 3), "y"), te.reduce_axis((0, 3), "x")
        return te.compute(
            (size, size), lambda i, j: te.max(source[i + y, j + x], [y, x]), name=name
        )

    a = te.placeholder((12, 12), name="A")
    return _module(a, pooled(pooled(a, 10, "B"), 8, "C"))


def resized():
    a = te.placeholder((32, 32), name="A")
    return _module(a, te.compute((64, 64), lambda i, j: a[i // 4 + 1, j // 4 + 3], name="B"))


def in_place():
    a = te.placeholder((64,), name="A")
    b = te.compute((64,), lambda i: a[i] + 1, name="B")
    source = _module(a, b).script().replace("B[v_i]", "A[v_i]")
    return tvm.script.from_source(source)


def _loops(sch, name):
    block = sch.get_sblock(name)
    return block, *sch.get_loops(block)


def tiles(sch):
    block, i, j, k = _loops(sch, "C")
    i0, i1 = sch.split(i, sch.sample_perfect_tile(i, 2))
    j0, j1, j2 = sch.split(j, sch.sample_partitioned_tile(j, 3, 1, 2), disable_predication=True)
    sch.reorder(i0, j0, k, i1, j1, j2)
    sch.parallel(sch.fuse(i0, j0, preserve_unit_iters=False))
    sch.unroll(j1)
    sch.vectorize(j2)
    sch.enter_postproc()
    sch.decompose_reduction(block, k)


def caches(sch):
    block, i, j, _ = _loops(sch, "C")
    read = sch.cache_read(block, 0, "shared", [sch.get_sblock("C")])
    write = sch.cache_write(block, 0, "local")
    sch.compute_at(read, i, preserve_unit_loops=True)
    sch.reverse_compute_at(write, j)
    sch.storage_align(read, 0, 0, 32, 8)
    sch.bind(i, "blockIdx.x")


def moves(sch):
    block, i, *_ = _loops(sch, "C")
    sch.read_at(i, block, 1, "shared")
    sch.write_at(i, block, 0, "shared")


def reindexing(sch):
    block = sch.get_sblock("C")
    sch.reorder_block_iter_var(block, [2, 1, 0])
    sch.reindex(block, ("read", 1))


def annotations(sch):
    block, i, _ = _loops(sch, "B")
    value = sch.sample_categorical([0, 16, 64], [0.25, 0.25, 0.5])
    for number, given in enumerate(["l1", "None", 3, 0.1, [value, 2], ["x"], {"a": 1}, value]):
        sch.annotate(i if number % 2 else block, f"key{number}", given)
    sch.unannotate(block, "key2")
    sch.annotate_buffer_access(block, 0, "read", lambda y, x: [(y - 1, y + 1), x])
    sch.unsafe_hide_buffer_access(sch.get_sblock("C"), "read", [0])


def layouts(sch):
    block = sch.get_sblock("B")
    sch.sample_categorical([1, 2], [0.5, 0.5])
    size = sch.sample_categorical([4, 8], [0.5, 0.5])
    tiled = lambda i, j: (i // size, j, i % size)  # noqa: E731
    sch.transform_layout(block, ("write", 0), tiled, assume_injective_transform=True)
    sch.transform_layout(block, ("read", 0), lambda i, j: (i, j // 7, j % 7), pad_value=0.5)
    last = sch.get_sblock("C")
    swap = tirx.IndexMap.from_func(
        lambda i, j: (j, i), inverse_index_map=lambda a, b: (b, a), index_dtype="int32"
    )
    sch.transform_layout(last, ("write", 0), swap)
    sch.transform_block_layout(last, lambda i, j: (i * 64 + j,))


def mapped_caches(sch):
    block = sch.get_sblock("B")
    sch.reindex_cache_read(block, 0, "shared", lambda i, j: (j, i // 2, i % 2))
    sch.reindex_cache_write(block, 0, "shared", lambda i, j: (j, i))


def neighbours(sch):
    first, last = sch.get_child_blocks(sch.get_sblock("root"))
    (producer,) = sch.get_producers(last)
    sch.set_scope(producer, 0, "shared")
    sch.unsafe_set_dtype(first, 0, "float16")
    (output,) = sch.get_output_blocks(sch.get_sblock("root"))
    sch.add_unit_loop(sch.get_loops(output)[0])


def located(sch):
    block = sch.get_sblock("B")
    sch.compute_at(block, sch.sample_compute_location(block), preserve_unit_loops=True)


def blockized(sch):
    block, i, j, k = _loops(sch, "C")
    (i0, i1), (j0, j1), (k0, k1) = (sch.split(loop, [None, 4]) for loop in (i, j, k))
    sch.reorder(i0, j0, k0, i1, j1, k1)
    sch.decompose_reduction(block, k0)
    sch.blockize(i1)


DOUBLING = """
@T.prim_func(s_tir=True)
def doubling(a: T.handle, b: T.handle):
    A = T.match_buffer(a, (64,), "float32", offset_factor=1)
    B = T.match_buffer(b, (64,), "float32", offset_factor=1)
    with T.sblock("root"):
        T.reads(A[0:64])
        T.writes(B[0:64])
        for i in range(64):
            with T.sblock("double"):
                v = T.axis.spatial(64, i)
                B[v] = A[v] * T.float32(2)
"""


def tensorized(sch):
    # TVM's own intrinsics take half a minute to import.
    described, implemented = (tvm.script.from_source(DOUBLING) for _ in range(2))
    tvm.s_tir.TensorIntrin.register("doubling", described, implemented, override=True)
    sch.tensorize(_loops(sch, "B")[2], "doubling")


def rolling(sch):
    _, i, j, *_ = _loops(sch, "C")
    (i0, i1), (j0, j1) = sch.split(i, [None, 4]), sch.split(j, [None, 4])
    sch.reorder(i0, j0, i1, j1)
    sch.compute_at(sch.get_sblock("B"), j0)
    sch.rolling_buffer(sch.get_sblock("B"), 0)


def unknown_length(sch):
    _, i, _ = _loops(sch, "B")
    sch.split(i, sch.sample_perfect_tile(i, 3))


def _block(name, method, *arguments):
    return lambda sch: getattr(sch, method)(sch.get_sblock(name), *arguments)


CASES = {
    "tiles": (matmul, tiles),
    "caches": (matmul, caches),
    "moves": (matmul, moves),
    "reindexing": (matmul, reindexing),
    "blockized": (matmul, blockized),
    "tensorized": (chain, tensorized),
    "annotations": (chain, annotations),
    "layouts": (chain, layouts),
    "mapped caches": (chain, mapped_caches),
    "neighbours": (chain, neighbours),
    "located": (chain, located),
    "rolling": (windows, rolling),
    "unknown length": (lambda: chain(te.var("n")), unknown_length),
    "inline": (chain, _block("B", "compute_inline")),
    "consumer": (chain, lambda s: s.reverse_compute_inline(*s.get_consumers(s.get_sblock("B")))),
    "partition": (chain, lambda s: s.loop_partition(_loops(s, "B")[1], [16, None])),
    "blocks": (chain, lambda s: s.blockize([s.get_sblock("B"), s.get_sblock("C")])),
    "rfactor": (matmul, lambda s: s.rfactor(_loops(s, "C")[3], -1)),
    "merge": (siblings, lambda s: s.merge(_loops(s, "B")[1], _loops(s, "C")[1])),
    "einsum": (lambda: matmul(63), _block("C", "pad_einsum", [16, 16, 16])),
    "padding": (padded, lambda s: s.decompose_padding(*_loops(s, "B"))),
    "index": (resized, _block("B", "cache_index", "global")),
    "in place": (in_place, _block("B", "cache_inplace", 0, "local")),
    "epilogue": (
        lambda: matmul(bias=True),
        lambda s: s.fuse_reduction_epilogue(s.get_sblock("C"), s.get_sblock("D")),
    ),
}
