"""Running the pipeline cpu on a module, and the result on this machine."""

import tvmreg

NATIVE = "llvm -mcpu=native"


def optimized(mod, target=NATIVE):
    return tvmreg.pipeline("cpu").run(mod, tvmreg.target(target))


def kernels(mod):
    """Each one's name, and whether the rules wrote it."""
    found = {name.name_hint: f for name, f in mod.functions_items()}
    return {
        name: "tvmreg.layout" in (f.attrs or {})
        for name, f in found.items()
        if type(f).__name__ == "PrimFunc"
    }


def results(mod, *arrays, target=NATIVE):
    """Of a module that has been through its pipeline."""
    import tvm

    from tvmreg.codegen.finishing import finished
    from tvmreg.codegen.vm.compiler import with_input_checks

    with tvmreg.target(target).to_tvm() as real:
        mod = with_input_checks(finished(tvm.relax.get_pipeline("default_build")(mod)))
    machine = tvm.relax.VirtualMachine(tvm.relax.build(mod, real, relax_pipeline=None), tvm.cpu())
    result = machine["main"](*map(tvm.runtime.tensor, arrays))
    return [each.numpy() for each in ([result] if hasattr(result, "numpy") else result)]


def function_of(make, *shapes, dtype="float32"):
    """A module whose main gives `make` of its inputs. A size that is text is open."""
    import tvm
    from tvm import relax

    names = {n: tvm.tirx.Var(n, "int64") for shape in shapes for n in shape if isinstance(n, str)}
    types = [relax.TensorType([names.get(n, n) for n in shape], dtype) for shape in shapes]
    builder, inputs = relax.BlockBuilder(), [relax.Var(f"x{i}", t) for i, t in enumerate(types)]
    with builder.function("main", inputs):
        with builder.dataflow():
            result = builder.emit_output(make(*inputs))
        builder.emit_func_output(result)
    return builder.get()


def imported(graph):
    from tvmreg.codegen.importers.onnx.modules import imported

    return imported(graph.model(), "")


def assembly(mod, target):
    import tvm

    built = tvm.relax.build(mod, **tvmreg.build_config({"target": target}).tvm_kwargs())
    return built.mod.imports[0].inspect_source("asm")


def watch_bounds(monkeypatch):
    """Kernels that are written from now on report each access outside a tensor to the list."""
    import tvm

    from tvmreg.codegen.schedules.kernels import expressions

    tirx, outside = tvm.tirx, []
    tvm.register_global_func("outside", lambda place: outside.append(place) or 0, override=True)

    def checked(buffer, index):
        if isinstance(index, tirx.Shuffle):
            return tirx.Shuffle([checked(buffer, each) for each in index.vectors], index.indices)
        is_ramp = isinstance(index, tirx.Ramp)
        ends = [index.base, index.base + index.stride * (index.lanes - 1)] if is_ramp else [index]
        is_inside = tirx.all(*(tirx.all(end >= 0, end < buffer.ty.shape[0]) for end in ends))
        report = tirx.call_packed("outside", ends[0]).astype("int64")
        start = tirx.if_then_else(is_inside, ends[0], report)
        return tirx.Ramp(start, index.stride, index.lanes) if is_ramp else start

    def load(writer, cell):
        value = unwatched_load(writer, cell)
        if isinstance(value, tirx.Shuffle):
            return value
        return tirx.BufferLoad(value.source, [checked(value.source, value.indices[0])])

    def store(buffer, value, indices):
        return unwatched_store(buffer, value, [checked(buffer, indices[0])])

    unwatched_load, unwatched_store = expressions.Expressions._load, tirx.BufferStore
    monkeypatch.setattr(expressions.Expressions, "_load", load)
    monkeypatch.setattr(tirx, "BufferStore", store)
    return outside
