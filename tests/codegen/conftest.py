import importlib
import logging

import pytest

from helpers import require_the_extra_build


@pytest.fixture(scope="session")
def tvm(tvm):
    require_the_extra_build("onnxruntime")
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
