"""A tiny model in TVMScript."""

from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Model:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        return R.add(R.nn.relu(x), x)
