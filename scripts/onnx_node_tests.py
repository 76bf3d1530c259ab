"""Run ONNX's node tests through `tvmreg build`, and write docs/reference/onnx-operators.md.

With names of tests, or parts of them, it runs only those and writes nothing. It exits 1 if a
library gives a wrong result, or if a build fails otherwise than by refusing the model.
"""

import contextlib
import io
import json
import os
import sys
import tempfile
import textwrap
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import tvmreg
from tvmreg.cli import cli
from tvmreg.processes.children import Child, Died, in_new_thread, in_parallel
from tvmreg.processes.cores import usable_cores

PAGE = Path(__file__).parent.parent / "docs/reference/onnx-operators.md"
RIGHT, REFUSED = "right", "refused"

_PLAIN = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))
    for name in ["bool", "f2", "f4", "f8", *(f"{sign}{size}" for sign in "iu" for size in "1248")]
}
_RANDOM = ("test_bernoulli", "test_training_dropout")
_SECONDS = 300


def node_tests() -> dict[str, Any]:
    """Those on tensors of plain types, without the expanded twins and those that draw numbers."""
    from onnx.backend.test.case.node import collect_testcases

    def is_kept(case: Any) -> bool:
        ends = [*case.model.graph.input, *case.model.graph.output]
        is_random = case.name.startswith(_RANDOM) and "zero_ratio" not in case.name
        is_plain = all(each.type.tensor_type.elem_type in _PLAIN for each in ends)
        return is_plain and not is_random and "_expanded" not in case.name

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: case for case in collect_testcases(None) if is_kept(case)}


def prepared(case: Any) -> tuple[Any, list[Any], list[Any]]:
    """The model, its inputs and its outputs. Small parameters are constants, as in an export."""

    def as_array(value: Any) -> Any:
        is_message = isinstance(value, onnx.TensorProto)
        return onnx.numpy_helper.to_array(value) if is_message else np.asarray(value)

    model, inputs = onnx.ModelProto.FromString(case.model.SerializeToString()), []
    given, expected = (list(map(as_array, side)) for side in case.data_sets[0])
    for place, (declared, array) in enumerate(zip(model.graph.input, given, strict=True)):
        if place and array.ndim <= 1 and array.size <= 8:
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, declared.name))
        else:
            inputs.append(array)
    return model, inputs, expected


def difference(got: Sequence[Any], expected: Sequence[Any], rtol: float = 1e-3) -> str:
    """Empty if there is none. Beside `rtol`, a float may be off by a share of the typical one."""
    if len(got) != len(expected):
        return f"{len(got)} outputs for {len(expected)}"
    for index, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"output {index} is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        is_near = ours == theirs
        if theirs.dtype.kind == "f":
            share = max(rtol, 4 * float(np.finfo(theirs.dtype).eps))
            sizes = np.abs(theirs[np.isfinite(theirs)]).astype(float)
            atol = max(share / 20 * (float(np.median(sizes)) if sizes.size else 0), 1e-6)
            is_near = np.isclose(ours.astype(float), theirs.astype(float), share, atol, True)
        if not is_near.all():
            return f"output {index} has {ours[~is_near][:3]} for {theirs[~is_near][:3]}"
    return ""


def outcome(case: Any, folder: str) -> str:
    """RIGHT, REFUSED, or else what went wrong."""
    model, inputs, expected = prepared(case)
    path, printed = os.path.join(folder, "model.onnx"), io.StringIO()
    onnx.save(model, path)
    with contextlib.redirect_stdout(printed), contextlib.suppress(SystemExit):
        cli(["build", path, "--target=llvm -mcpu=native", f"--out={folder}", "--json"])
    (row,) = json.loads(printed.getvalue())["builds"]
    if errors := [each for each in row["findings"] if each["severity"] == "error"]:
        is_refused = errors[0]["code"] in ("bad-model", "unsupported-operator")
        return REFUSED if is_refused and " node " in errors[0]["message"] else errors[0]["message"]
    got = tvmreg.artifact(row["path"]).load()(*inputs)
    return difference(got if isinstance(got, tuple) else [got], expected) or RIGHT


def outcomes(cases: Sequence[Any], jobs: int) -> Iterator[tuple[Any, str]]:
    """Each in a forked process, which has TVM loaded already."""
    import tvmreg.codegen.importers.onnx.modules
    import tvmreg.codegen.schedules.pipeline  # noqa: F401

    with tempfile.TemporaryDirectory() as scratch:

        def start(case: Any) -> Child[str]:
            folder = tempfile.mkdtemp(dir=scratch)
            log = os.path.join(folder, "log")
            return Child(lambda: [in_new_thread(lambda: outcome(case, folder))], log)

        for case, result, _ in in_parallel(start, cases, jobs, _SECONDS):
            yield case, f"it {result}" if isinstance(result, Died) else result


def page(results: Sequence[tuple[Any, str]]) -> str:
    from tvmreg.codegen.importers.onnx.operators.table import CONVERTERS

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case, result in results:
        counts[case.model.graph.node[-1].op_type][result] += 1
    total = Counter(result for _, result in results)
    whole = {name for name, own in counts.items() if set(own) == {RIGHT}}
    partly = {name: own for name, own in counts.items() if own[RIGHT] and name not in whole}
    sections = {
        "Right in all of their tests": whole,
        "Right in some tests, and refused in the others": [
            f"{name} ({own[RIGHT]} of {own.total()})" for name, own in partly.items()
        ],
        "Supported, with no such test": {n for d, n in CONVERTERS if not d} - counts.keys(),
        "Supported in the domain com.microsoft": {name for domain, name in CONVERTERS if domain},
        "Refused in all of their tests": counts.keys() - whole - partly.keys(),
    }
    paragraphs = [
        "# ONNX operators",
        f"Of the {len(results):,} node tests of onnx {onnx.__version__}, the libraries of "
        f"`tvmreg build` get {total[RIGHT]:,} right and "
        f"{len(results) - total[RIGHT] - total[REFUSED]} wrong, and {total[REFUSED]} are refused. "
        "Those are all tests on tensors of booleans, of integers of 8 to 64 bits, and of float16, "
        "float32 and float64, less the `_expanded` twins and those that draw random numbers. Each "
        "input behind the first that is a number or a vector of up to 8 is made a constant.",
        "`python scripts/onnx_node_tests.py` runs them and writes this page. "
        "[Models](../models.md#limits) has the limits that hold for all operators.",
    ]
    for title, names in sections.items():
        paragraphs += [f"## {title}", ", ".join(sorted(names))]
    filled = (textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs)
    return "\n\n".join(filled) + "\n"


def main(wishes: Sequence[str]) -> int:
    cases = [c for name, c in node_tests().items() if not wishes or any(w in name for w in wishes)]
    results = []
    for case, result in outcomes(cases, usable_cores()):
        results.append((case, result))
        if result != RIGHT:
            print(f"{case.name}: {result}", flush=True)
    print(f"{sum(result == RIGHT for _, result in results)} of {len(results)} are right")
    if not wishes:
        PAGE.write_text(page(results))
    return int(any(result not in (RIGHT, REFUSED) for _, result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
