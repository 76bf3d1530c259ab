import importlib
import os
import platform

import pytest


@pytest.fixture(scope="session")
def tvm(tvm):
    """With the rest of the extra [build]. The tests load what they build for x86-64."""
    for name in ("onnx", "elftools", "ziglang", "tvm.relax"):
        if os.environ.get("CI"):
            importlib.import_module(name)
        pytest.importorskip(name, reason="needs pip install '.[build]'")
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 machine")
    return tvm


@pytest.fixture
def project(tvm, folder):
    """The current folder, with m.onnx and one build, `cpu`."""
    import models

    models.write_onnx("m.onnx")
    models.write_builds(folder, cpu=models.X86)
    return folder
