"""Running a model's file in onnxruntime, in ONNX's reference evaluator and in PyTorch."""

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tvmreg.base.arrays import Array

# It gets a model or its path, the folder of its weights, and its inputs by name.
Evaluator = Callable[[Any, str, Mapping[str, Any]], list[Any]]


def onnxruntime(model: Any, folder: str, feeds: Mapping[str, Any]) -> list[Any]:
    import onnxruntime as runtime

    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if not isinstance(model, str):
        settings = {
            "session.model_external_initializers_file_folder_path": folder,
            # Without this optimization, its products of 8-bit integers saturate on some x86 CPUs.
            "session.x64quantprecision": "1",
        }
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        for setting in settings.items():
            options.add_session_config_entry(*setting)
    source = model if isinstance(model, str) else model.SerializeToString()
    session = runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return list(session.run(None, dict(feeds)))


def reference(model: Any, folder: str, feeds: Mapping[str, Any]) -> list[Any]:
    import onnx
    from onnx.reference import ReferenceEvaluator

    onnx.load_external_data_for_model(model, folder)
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(ReferenceEvaluator(model).run(None, dict(feeds)))


OF_ONNX: dict[str, Evaluator] = {"onnxruntime": onnxruntime, "onnx.reference": reference}


def folder_of(path: str) -> str:
    return os.path.dirname(os.path.abspath(path))


def pytorch(program: Any, arrays: list[Array]) -> list[Array]:
    """`arrays` are the inputs that are no constants, in order."""
    import torch
    from torch.utils import _pytree as trees

    def as_tensor(array: Array) -> Any:
        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.astype("float32")).bfloat16()
        return torch.from_numpy(array.copy())

    def as_array(result: Any) -> Any:
        tensor = torch.as_tensor(result)
        is_short = tensor.dtype == torch.bfloat16
        return tensor.float().numpy().astype("bfloat16") if is_short else tensor.numpy()

    left, flat = list(arrays), []
    for spec in program.graph_signature.input_specs:
        if spec.kind.name == "USER_INPUT":
            sort = type(spec.arg).__name__
            if sort == "ConstantArgument":
                flat.append(spec.arg.value)
            else:
                flat.append(
                    as_tensor(left.pop(0)) if sort == "TensorArgument" else left.pop(0).item()
                )
    args, kwargs = trees.tree_unflatten(flat, program.call_spec.in_spec)
    with torch.no_grad():
        results = trees.tree_leaves(program.module()(*args, **kwargs))
    return [as_array(each) for each in results if each is not None]
