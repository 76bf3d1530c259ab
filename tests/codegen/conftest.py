import importlib
import logging
import os
import platform

import pytest


@pytest.fixture(scope="session")
def tvm(tvm):
    """With the rest of the extra [build]. The tests load what they build for x86-64."""
    for name in ("onnxruntime", "onnx", "ziglang", "tvm.relax"):
        if os.environ.get("CI"):
            importlib.import_module(name)
        pytest.importorskip(name, reason="needs pip install '.[build,dev]'")
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 machine")
    return tvm


@pytest.fixture(autouse=True)
def np(tvm):
    return importlib.import_module("numpy")


@pytest.fixture
def networks(tvm):
    return importlib.import_module("networks")


@pytest.fixture(autouse=True)
def failures(caplog):
    """A rule that fails leaves a plain kernel, whose numbers would hide the failure."""
    caplog.set_level(logging.DEBUG, "tvmreg")
    expected = []
    yield expected
    failed = [r.exc_info[1] for r in caplog.get_records("call") if r.msg == "the rules failed"]
    assert [error for error in failed if error not in expected] == []
