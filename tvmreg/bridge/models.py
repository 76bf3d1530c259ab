"""Reading a model's file into a real IRModule."""

import hashlib
import importlib.util
import io
import os
import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import describe_error, one_of, series, show
from tvmreg.bridge import relay
from tvmreg.bridge.loading import describe_failure, load_tvm
from tvmreg.bridge.modules import is_module
from tvmreg.bridge.parts import part

Shapes = Mapping[str, Sequence[int]]


def digest(mod: Any) -> str:
    """It changes with any function, name or weight of the module."""
    return hashlib.sha256(load_tvm().ir.save_json(mod).encode()).hexdigest()


def from_json(path: str) -> Any:
    tvm, hint = load_tvm(), "Write it with tvm.ir.save_json, in this release of TVM."
    try:
        with open(path, encoding="utf-8-sig") as file:
            loaded = tvm.ir.load_json(file.read())
    except Exception as error:
        message = f"TVM {tvm.__version__} cannot read it: {describe_error(error)}"
        raise refusal("bad-model", message, hint) from error
    if not is_module(loaded):
        raise refusal("bad-model", f"it holds {show(loaded)}, not an IRModule", hint)
    return loaded


def from_python(path: str, name: str | None) -> Any:
    """Run the file as a module. `name` is an IRModule in it, or a function that returns one."""
    load_tvm()
    path = os.path.abspath(path)
    try:
        names = _run(path)
        found = _only_module(names) if name is None else _named(names, name)
        mod = found if is_module(found) or not callable(found) else found()
    except ConfigError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        message = f"running it raised {describe_error(error)}"
        raise ConfigError([Finding("bad-model", "error", message, line=line)]) from error
    if not is_module(mod):
        hint = 'Wrap a single function: tvm.IRModule({"main": function}).'
        raise refusal("bad-model", f"{name} gives {show(mod)}, not an IRModule", hint)
    return mod


def _run(path: str) -> dict[str, Any]:
    """TVMScript reads a class's source through its module, so that must be a real one."""
    spec = importlib.util.spec_from_file_location("tvmreg_model", path)
    if spec is None:
        raise refusal("bad-model", "Python runs only a file that ends in .py, in lower case")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, os.path.dirname(path))
    sys.argv[:] = [path]
    # Cached bytecode would hide an edit that keeps a file's size and second.
    sys.dont_write_bytecode = True
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(module))
    return vars(module)


def _only_module(names: Mapping[str, Any]) -> Any:
    modules = {id(value): name for name, value in names.items() if is_module(value)}
    if len(modules) == 1:
        return names[next(iter(modules.values()))]
    if modules:
        message = f"it has the IRModules {series(modules.values(), 'and')}"
        raise refusal("bad-model", message, "Choose one, as in FILE.py:NAME.")
    hint = "Name a function that returns one, as in FILE.py:NAME."
    raise refusal("bad-model", "it has no IRModule", hint)


def _named(names: Mapping[str, Any], name: str) -> Any:
    if name not in names:
        public = [known for known in names if not known.startswith("_")]
        raise refusal("bad-model", f"it has nothing named {show(name)}", one_of(name, public, "It"))
    return names[name]


def from_onnx(path: str, shapes: Shapes) -> Any:
    """A Relay module where TVM has Relay, since each of its executors takes that."""
    tvm = load_tvm()
    try:
        import onnx
    except ImportError as error:
        message = f"reading ONNX needs the package onnx ({error})"
        raise refusal("missing-tool", message, "Install tvmreg with its extra [build].") from error
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:
        hint = (
            "Copy the model and its weights with `cp -L`." if "symbolic link" in str(error) else ""
        )
        raise refusal("bad-model", f"ONNX cannot read it: {describe_error(error)}", hint) from error
    if not model.graph.output:
        raise refusal("bad-model", "it is no ONNX model: it has no graph with an output")
    _fix_shapes(model.graph, shapes)
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):
            return _imported(model)
    except ImportError as error:
        raise _misfit_importer(error) from error
    except tvm.error.OpNotImplemented as error:
        lacking = sorted(str(error).rpartition(": ")[2].strip().split(", "))
        message = f"the ONNX importer of TVM {tvm.__version__} lacks {series(lacking, 'and')}"
        hint = "Export the model without them, or build it in Python."
        raise refusal("unsupported-operator", message, hint) from error
    except Exception as error:
        # Only what the importer prints names the operator.
        found = re.search(r"Error converting operator (\w+)", printed.getvalue())
        message = (
            f"TVM cannot import {f'its {found[1]}' if found else 'it'}: {describe_failure(error)}"
        )
        raise refusal("bad-model", message, _advice_on_shapes(model.graph)) from error
    finally:
        print(printed.getvalue(), end="")


def _imported(model: Any) -> Any:
    if relay.is_installed():
        return part("relay.frontend").from_onnx(model, freeze_params=True)[0]
    return part("relax.frontend.onnx").from_onnx(model)


def _misfit_importer(error: ImportError) -> ConfigError:
    message = f"the ONNX importer of TVM {load_tvm().__version__} cannot start: {error}"
    is_too_new = "mapping" in str(error)  # The module onnx.mapping went with onnx 1.19.
    return refusal("missing-tool", message, "Install 'onnx<1.19'." if is_too_new else "")


def _inputs(graph: Any) -> dict[str, Any]:
    """Each one's tensor type, by its name. Old exporters list the weights among the inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    return {each.name: each.type.tensor_type for each in graph.input if each.name not in weights}


def _is_open(dimension: Any) -> bool:
    return not dimension.HasField("dim_value") or dimension.dim_value < 0


def _advice_on_shapes(graph: Any) -> str:
    inputs = _inputs(graph).items()
    names = [name for name, tensor in inputs if any(map(_is_open, tensor.shape.dim))]
    return f"Fixing the open dimensions of {show(names)} with --shape may help." if names else ""


def _fix_shapes(graph: Any, shapes: Shapes) -> None:
    """A named dimension that one shape fixes is fixed in every input."""
    inputs = _inputs(graph)
    sizes: dict[str, int] = {}
    for name, shape in shapes.items():
        if name not in inputs:
            hint = one_of(name, list(inputs), "It")
            raise refusal("bad-shape", f"the model has no input {show(name)}", hint)
        tensor = inputs[name]
        if not tensor.HasField("shape"):
            for _ in shape:
                tensor.shape.dim.add()
        own = [
            each.dim_param or "?" if _is_open(each) else each.dim_value for each in tensor.shape.dim
        ]
        fits = len(own) == len(shape) and all(
            size == (sizes.setdefault(each, size) if isinstance(each, str) else each)
            for each, size in zip(own, shape, strict=True)
            if each != "?"
        )
        if not fits:
            given = f", with {show(sizes)}" if sizes else ""
            message = f"{show(list(shape))} does not fit the input {show(name)}"
            raise refusal("bad-shape", message, f"Its shape is {show(own)}{given}.")
        for dimension, size in zip(tensor.shape.dim, shape, strict=True):
            dimension.dim_value = size
    for tensor in inputs.values():
        for dimension in tensor.shape.dim:
            if dimension.dim_param in sizes:
                dimension.dim_value = sizes[dimension.dim_param]
