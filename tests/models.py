"""Small models, and building them with the real command."""

import json

import tvmreg

from helpers import process, python

X86 = {"kind": "llvm", "mtriple": "x86_64-linux-gnu"}

HEAD = "from tvm.script import ir as I, relax as R, tirx as T\n"
SCRIPT = """
from tvm.script import ir as I, relax as R

@I.ir_module
class Model:
    @R.function
    def main(x: R.Tensor((4,), "{dtype}")):
        return R.{operator}(R.nn.relu(x), x)
"""


def script(operator="add", dtype="float32"):
    return SCRIPT.format(operator=operator, dtype=dtype)


def small(tvm, dtype="float32"):
    """relu(x) + x"""
    from tvm import relax

    builder = relax.BlockBuilder()
    x = relax.Var("x", relax.TensorType((4,), dtype))
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(relax.op.add(relax.op.nn.relu(x), x)))
    return builder.get()


def write_onnx(path, seed=0, operator="Relu", **saving):
    """A layer with an open batch size, a round trip through float16, and a call of libm."""
    import numpy as np
    import onnx
    from onnx import TensorProto, helper

    weights = np.random.default_rng(seed).normal(size=(16, 8)).astype("float32")
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["a"]),
        helper.make_node(operator, ["a"], ["b"]),
        helper.make_node("Cast", ["b"], ["c"], to=TensorProto.FLOAT16),
        helper.make_node("Cast", ["c"], ["d"], to=TensorProto.FLOAT),
        helper.make_node("Softmax", ["d"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 16])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 8])
    graph = helper.make_graph(nodes, "g", [x], [y], [onnx.numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, path, **saving)


def write_builds(folder, **builds):
    import tomli_w

    tables = {name: b if "target" in b else {"target": b} for name, b in builds.items()}
    (folder / "tvmreg.toml").write_text(tomli_w.dumps({"builds": tables}))


def build(*arguments, command="build", **keywords):
    """Each build's row of `tvmreg build --json`, by its name."""
    result = python("-m", "tvmreg", command, *arguments, "--json", timeout=600, **keywords)
    assert "Traceback" not in result.stderr
    rows = {row["name"]: row for row in json.loads(result.stdout)["builds"]}
    bad = {"failed", "wrong"} | (set() if "--allow-not-run" in arguments else {"not-run"})
    assert result.returncode == bool(bad & set(statuses(rows).values()))
    return rows


def hasty(*arguments):
    """The real command, which samples times only for a moment."""
    start = (
        "from tvmreg.measuring import sampling as s; s._WARM_UP = s._TURN = s._MOST_SECONDS = 0.01"
    )
    result = python("-c", f"{start}; from tvmreg.cli import main; main()", *arguments, timeout=600)
    assert "Traceback" not in result.stderr
    return result


def verify(*arguments, **keywords):
    return build(*arguments, command="verify", **keywords)


def statuses(rows):
    return {name: row["status"] for name, row in rows.items()}


def errors_of(row):
    return [(f["code"], f["message"]) for f in row["findings"] if f["severity"] == "error"]


def call(tvm, path, x, function="main"):
    machine = tvm.relax.VirtualMachine(tvm.runtime.load_module(str(path)), tvm.cpu())
    return machine[function](tvm.runtime.tensor(x)).numpy()


def undefined(path):
    """By binutils, so that the linker's check is not its own judge."""
    rows = [
        line.split() for line in process("readelf", "-W", "--dyn-syms", path).stdout.split("\n")
    ]
    return {row[7] for row in rows if row[4:5] == ["GLOBAL"] and row[6] == "UND"}


def parse(text):
    import tvm

    names = {}
    exec(HEAD, names)
    return tvm.script.from_source(text, names)


def verified(mod, target, *, keys=None, **keywords):
    build = tvmreg.build_config({"target": target, **(keys or {})})
    return build.verify(mod, build.compile(mod, "a.so"), **keywords)


def loud(findings):
    return [(f.code, f.message) for f in findings if f.severity != "note"]


def relax_model(*lines, parameters='x: R.Tensor((40,), "float32")'):
    body = "".join(f"        {line}\n" for line in lines)
    return parse(f"@I.ir_module\nclass M:\n    @R.function\n    def main({parameters}):\n{body}")


def patch(path, symbol, code):
    """Write over the start of a library's function."""
    from tvmreg.artifacts.elf import offset_of

    with open(path, "r+b") as file:
        file.seek(offset_of(path, symbol))
        file.write(code)
