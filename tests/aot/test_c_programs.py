"""Libraries of aot in programs of C and C++."""

from pathlib import Path

import pytest

pytest.importorskip("onnx", reason="needs pip install '.[build]'")

import numpy as np
from aot_models import AVX2, IMAGE, built, macros, network, scores

from tvmreg import LinkerDef, run_program

import onnx_models
from helpers import process, registry_with, succeeded

pytestmark = pytest.mark.usefixtures("tvm", "folder")

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
STATIC = {"name": "crt", "system-lib": True}


def sanitizing(sanitizer):
    """A linker whose compiler instruments the runtime's real source."""

    def compile_c(job):
        flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-O1", "-g", "-fPIC"]
        flags += ["-std=c99", *STRICT, "-DTVMREG_EXPORT=", "-fno-sanitize=function"]
        run_program(["clang-22", *flags, "-I", job.scratch, "-c", *job.objects, "-o", job.output])

    def link(job):
        run_program(["ar", "rcs", job.output, *job.objects])

    return registry_with(linkers=[LinkerDef("own", link, lambda job: "1", compile=compile_c)])


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread", ""])
def test_two_callers_run_two_models_in_one_program(sanitizer, tool):
    keys, suffix = {}, ".so"
    if sanitizer:
        keys = {"registry": sanitizing(sanitizer), "link": {"linker": "own"}, "runtime": STATIC}
        suffix = ".a"
    for seed, name in enumerate(["first", "second"]):
        functions = {"main": {"global_symbol": name}}
        built(network(seed), name + suffix, target=AVX2, functions=functions, **keys)
    parts = IMAGE, scores(network(0)), scores(network(1))
    np.concatenate([each.ravel() for each in parts]).tofile("data.bin")
    source, libraries = Path(__file__).with_name("callers.c"), [f"first{suffix}", f"second{suffix}"]
    flags = [f"-fsanitize={sanitizer}"] if sanitizer else ["-Wl,-rpath,$ORIGIN"]
    succeeded(process(tool("clang-22"), *flags, "-I.", source, *libraries, "-lm", "-pthread"))
    assert succeeded(process("./a.out", timeout=120)) == "fine\n"


def test_a_run_does_not_wait_for_helpers_that_get_no_core(tool):
    built(network(), "m.a", target=AVX2, runtime=STATIC)
    IMAGE.tofile("image.bin")
    source, wrap = Path(__file__).with_name("late_helpers.c"), "-Wl,--wrap=pthread_create"
    succeeded(process(tool("gcc"), "-I.", source, "m.a", wrap, "-lm", "-pthread"))
    succeeded(process("./a.out", timeout=60))
    for made in np.fromfile("scores.bin", "float32").reshape(2, -1):
        np.testing.assert_allclose(made, scores(network()).ravel(), 1e-4)


def test_any_name_stays_text_and_the_header_compiles_as_c_and_cpp(tool):
    names = ["class", "x */ #error ??/", "1", "X_1", "x.1", "workspace", "größe\n", "size_t", "int"]
    inputs = ", ".join(f"float[2] i{number}" for number in range(len(names)))
    terms = ", ".join(f"i{number}" for number in range(len(names)))
    model = onnx_models.parsed(f"g ({inputs}) => (float[2] y) {{ y = Sum({terms}) }}")
    for number, name in enumerate(names):
        model.graph.input[number].name = model.graph.node[0].input[number] = name
    loaded = built(model).load()
    assert loaded(**dict.fromkeys(names, (1, 2))).tolist() == [9, 18]
    assert len([name for name in macros("m.h") if name.endswith("_SHAPE")]) == len(names) + 1
    Path("use.c").write_text('#include <stdio.h>\n#include "m.h"\nint main(void) { return 0; }\n')
    for compiler, language in [("gcc", "c99"), ("g++", "c++11"), ("clang-22", "c23")]:
        succeeded(process(tool(compiler), f"-std={language}", *STRICT, "-fsyntax-only", "use.c"))
