"""Before TVM 0.27, its own importer reads the model. A trial run refuses what it gets wrong."""

import contextlib
import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import series, show
from tvmreg.bridge import relay
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import part
from tvmreg.codegen.importers.onnx import files

_UPGRADE = "With TVM 0.27 or later, tvmreg imports the model itself."
# The trial's open sizes: a first one, and any other.
_BATCH, _OTHER = 1, 32
# A result may be off by this share of its largest value, in all but this share of its elements.
_TOLERANCE, _OUTLIERS = 0.02, 0.01


def imported(model: Any) -> Any:
    """A Relay module where TVM has Relay, since each of its executors takes that."""
    feeds = _seeded_inputs(model.graph)
    expected = _expected(model, feeds)
    _rename_sizes(model.graph)
    mod = _by_tvm(model)
    if expected is not None and (got := _results(mod, list(feeds.values()))) is not None:
        for output, ours, theirs in zip(model.graph.output, got, expected, strict=False):
            if not _agree(ours, np.asarray(theirs)):
                message = (
                    f"TVM {load_tvm().__version__} imports it wrongly: "
                    f"its output {show(output.name)} differs from what ONNX's evaluator gives"
                )
                raise refusal("bad-model", message, _UPGRADE)
    return mod


def _rename_sizes(graph: Any) -> None:
    """TVM takes all unnamed sizes for one, -1 for a number, and a name for a formula."""
    names: dict[object, str] = {}
    for name, type_ in files.inputs_of(graph).items():
        for axis, dimension in enumerate(type_.tensor_type.shape.dim):
            if not isinstance(size := files.size_of(dimension), int):
                usable = size if size and size.isidentifier() else f"size_{len(names)}_"
                dimension.dim_param = names.setdefault(size or (name, axis), usable)


def _by_tvm(model: Any) -> Any:
    tvm, printed = load_tvm(), io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            if relay.is_installed():
                return part("relay.frontend").from_onnx(model, freeze_params=True)[0]
            return part("relax.frontend.onnx").from_onnx(model)
    except ImportError as error:
        raise _misfit_importer(error) from error
    except tvm.error.OpNotImplemented as error:
        lacking = sorted(str(error).rpartition(": ")[2].strip().split(", "))
        message = f"the ONNX importer of TVM {tvm.__version__} lacks {series(lacking, 'and')}"
        raise refusal("unsupported-operator", message, _UPGRADE) from error
    except Exception as error:
        # Only what the importer prints names the operator.
        found = re.search(r"Error converting operator (\w+)", printed.getvalue())
        subject = f"its {found[1]}" if found else "it"
        message = f"TVM {tvm.__version__} cannot import {subject}: {describe_failure(error)}"
        raise refusal("bad-model", message, _UPGRADE) from error
    finally:
        print(printed.getvalue(), end="")


def _misfit_importer(error: ImportError) -> ConfigError:
    message = f"the ONNX importer of TVM {load_tvm().__version__} cannot start: {error}"
    is_too_new = "mapping" in str(error)  # The module onnx.mapping went with onnx 1.19.
    return refusal("missing-tool", message, "Install 'onnx<1.19'." if is_too_new else "")


def _seeded_inputs(graph: Any) -> dict[str, Any]:
    """Floats are positive, and integers 0 or 1, which suits most roots, indices and masks."""
    random, named, feeds = np.random.default_rng(0), dict[object, int](), {}
    for name, type_ in files.inputs_of(graph).items():
        shape = []
        for axis, size in enumerate(map(files.size_of, type_.tensor_type.shape.dim)):
            usual = _OTHER if axis else _BATCH
            shape.append(size if isinstance(size, int) else named.setdefault(size or axis, usual))
        dtype = onnx.helper.tensor_dtype_to_np_dtype(type_.tensor_type.elem_type or 1)
        values = (
            random.uniform(0.1, 1, shape) if dtype.kind == "f" else random.integers(0, 2, shape)
        )
        feeds[name] = np.asarray(values).astype(dtype)
    return feeds


def _expected(model: Any, feeds: Mapping[str, Any]) -> Any:
    """None if the evaluator cannot run the model on these inputs."""
    from onnx.reference import ReferenceEvaluator

    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, dict(feeds))
    return None


def _results(mod: Any, inputs: list[Any]) -> list[Any] | None:
    """None if this TVM cannot compile it for this machine, as one without LLVM cannot."""
    tvm = load_tvm()
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    try:
        if relay.is_installed():
            main = part("relay").create_executor("vm", mod, tvm.cpu(), "llvm").evaluate()
        else:
            relax = part("relax")
            main = relax.VirtualMachine(relax.build(mod, "llvm"), tvm.cpu())["main"]
    except Exception:
        return None
    try:
        result = main(*map(tensor, inputs))
    except Exception as error:
        message = f"as TVM {tvm.__version__} imports it, it fails: {describe_failure(error)}"
        raise refusal("bad-model", message, _UPGRADE) from error
    results = [result] if hasattr(result, "numpy") or isinstance(result, tuple) else list(result)
    return [each.numpy() if hasattr(each, "numpy") else np.array(each) for each in results]


def _agree(got: Any, expected: Any) -> bool:
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return False
    wide = expected.astype(float)
    limit = _TOLERANCE * np.abs(wide[np.isfinite(wide)]).max(initial=0)
    is_close = np.isclose(got.astype(float), wide, 0, limit, equal_nan=True)
    return bool(np.count_nonzero(~is_close) <= _OUTLIERS * is_close.size)
