import importlib
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# What else is installed must not change a result. Tests of plugins bring their own.
os.environ["TVMREG_PLUGINS"] = ""
for variable in ("TVMREG_DISABLE_PLUGINS", "COLUMNS", "NO_COLOR"):
    os.environ.pop(variable, None)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"tvm", "tool"} & set(item.fixturenames):
            item.add_marker("heavy")


@pytest.fixture(scope="session")
def tvm():
    if os.environ.get("CI"):
        return importlib.import_module("tvm")
    return pytest.importorskip("tvm", reason="needs Apache TVM: pip install '.[tvm]'")


@pytest.fixture(scope="session")
def tool():
    def find(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
        return name

    return find


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
