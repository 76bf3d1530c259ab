"""Whether the reference computes what the model's file says.

If onnxruntime's result differs, each node is judged alone. A node is right if either evaluator
agrees with it, and wrong if each that can run it disagrees. PyTorch runs a .pt2 model as a whole.
"""

from typing import Any

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.findings import Finding
from tvmreg.base.wording import describe_error
from tvmreg.bridge.interfaces import stated_interface
from tvmreg.bridge.running import guards, machines
from tvmreg.codegen.importers import pytorch
from tvmreg.codegen.importers.onnx import files
from tvmreg.codegen.reference.plain import plain
from tvmreg.codegen.reference.probes import Probed
from tvmreg.compiling.model_files import ModelFile
from tvmreg.verifying import distances
from tvmreg.verifying.cases import Case
from tvmreg.verifying.leeway import PAIRS, Leeway
from tvmreg.verifying.originals import comparing, evaluators
from tvmreg.verifying.results import MAGNIFIED, Result, not_run
from tvmreg.verifying.tolerances import Mismatch, Tolerance

_RIGHT = Result("right", [])
_FAULT = "This is a fault in tvmreg's import of the model. Do not ship the library."


class Judge:
    """It runs other people's code and TVM's, so it belongs in a child process."""

    def __init__(
        self, file: ModelFile, reference: Probed, case: Case, tolerance: Tolerance
    ) -> None:
        self._file, self._reference, self._case, self._tolerance = file, reference, case, tolerance
        names = [each.name for each in case.function.parameters]
        self._inputs: dict[str, Array] = dict(
            zip(names, map(np.asarray, case.arguments), strict=True)
        )

    def result(self) -> Result:
        guards.watch(stopping=False)
        return self._by_pytorch() if self._file.suffix == ".pt2" else self._by_onnx()

    def _mismatch(self, results: list[Any], leeway: Leeway | None = None) -> Mismatch | None:
        expected, more = list(comparing.flattened(results)), leeway.of_results if leeway else None
        names, got = self._case.function.outputs, self._case.expected
        return comparing.in_results(names, expected, got, self._tolerance, more)

    def _wrong(self, message: str) -> Result:
        doubt = self._case.doubt and f"The model {self._case.doubt}, which has no one answer."
        return Result("wrong", [Finding("wrong-result", "error", message, doubt or _FAULT)])

    def _by_pytorch(self) -> Result:
        program = pytorch.program_in(self._file.path)
        try:
            results = evaluators.pytorch(program, list(self._inputs.values()))
        except Exception as error:
            message = f"PyTorch cannot run the model on these inputs: {describe_error(error)}"
            return not_run(message, "Give its inputs with --input.")
        leeway = Leeway(self._reference, self._case, {}, ())
        while (mismatch := self._mismatch(results, leeway)) and leeway.pairs < PAIRS:
            leeway.widen()
        if mismatch:
            return self._wrong(f"the model differs from PyTorch's: {mismatch}")
        if (mismatch := self._mismatch(results)) and self._is_far_off(results):
            return not_run(f"the result is far from PyTorch's: {mismatch}", MAGNIFIED)
        return _RIGHT

    def _by_onnx(self) -> Result:
        try:
            results = evaluators.onnxruntime(self._file.path, "", self._inputs)
        except Exception:  # One node may be to blame, which the other evaluator can run.
            return self._by_nodes()
        if not (mismatch := self._mismatch(results)):
            return _RIGHT
        verdict = self._by_nodes()
        is_decided = self._tolerance.rtol is not None or self._tolerance.atol is not None
        if verdict == _RIGHT and is_decided:
            message = f"each node is right, but rounding adds up against onnxruntime: {mismatch}"
            return Result("wrong", [Finding("wrong-result", "error", message)])
        if verdict == _RIGHT and self._is_far_off(results):
            message = f"each node is right, but the result is far from onnxruntime's: {mismatch}"
            return not_run(message, MAGNIFIED)
        return verdict

    def _is_far_off(self, results: list[Any]) -> bool:
        got = self._case.expected
        expected = dict(zip(got, map(np.asarray, comparing.flattened(results)), strict=False))
        is_noise = distances.is_quantizing_noise(expected, got, self._reference.reference)
        return not is_noise and distances.is_far_off(expected, got)

    def _by_nodes(self) -> Result:
        from onnx.inliner import inline_local_functions

        from tvmreg.verifying.originals import nodes

        model = files.read(self._file.path)
        model = inline_local_functions(model) if model.functions else model
        values = self._values_in(model)
        outputs = [values[name] for name in self._case.function.outputs if name in values]
        if len(outputs) == len(self._case.expected) and (mismatch := self._mismatch(outputs)):
            return self._wrong(f"the build changes what the model gives: {mismatch}")
        notes = []
        for place, heard in nodes.opinions(model, self._file.path, values, self._tolerance):
            differing = [each for each in heard if each.mismatch]
            if heard[-1].agrees and differing:
                message = (
                    f"{place} gives what {heard[-1].evaluator} gives, "
                    f"but not what {differing[0].evaluator} does: {differing[0].mismatch}"
                )
                notes.append(Finding("evaluators-differ", "note", message))
            elif differing:
                first = differing[0]
                return self._wrong(f"{place} differs from {first.evaluator}'s: {first.mismatch}")
            elif not heard[-1].agrees:
                causes = "; ".join(f"{each.evaluator}: {each.failure}" for each in heard)
                return not_run(f"no evaluator can run {place} ({causes})", _advice(causes))
        return Result("right", notes[:1]) if notes else _RIGHT

    def _values_in(self, model: Any) -> dict[str, Array]:
        """The model is imported again, with each of its tensors as an output."""
        from tvmreg.codegen.importers.onnx import modules

        files.fix_shapes(model.graph, self._file.shapes)
        mod = modules.imported(model, self._file.path, every_tensor=True)
        interface = stated_interface(mod["main"])
        assert interface
        machine = machines.on_this_cpu(plain(mod).reference.module)
        results = machine.call("main", self._case.arguments).values()
        names = (each["name"] for each in interface["outputs"])
        return {**dict(zip(names, results, strict=True)), **self._inputs}


def _advice(causes: str) -> str:
    return "Install tvmreg with its extra [build]." if "ModuleNotFoundError" in causes else ""
