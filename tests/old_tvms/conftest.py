"""These tests need a TVM older than the one in .venv. scripts/test runs them beside each."""

import importlib
import os

import pytest

import models

# Otherwise relay.build downloads tuning logs.
os.environ["TOPHUB_LOCATION"] = "NONE"


@pytest.fixture(scope="session")
def relay(tvm):
    """RELAY=1 says that this environment is the one with Relay, so nothing may skip."""
    if os.environ.get("RELAY"):
        return importlib.import_module("tvm.relay")
    return pytest.importorskip("tvm.relay", reason="needs TVM 0.19, as in .venv-0.19")


@pytest.fixture(scope="session")
def relax_model(tvm):
    """relu(x) + x"""
    from tvm.script import ir, relax

    text = models.script().partition("as R\n")[2]
    return tvm.script.from_source(text, {"I": ir, "R": relax})
