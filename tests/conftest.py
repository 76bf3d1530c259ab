import importlib
import os
import runpy
import shutil
from pathlib import Path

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

START_UP = str(Path(__file__).parent / "start_up")
runpy.run_path(f"{START_UP}/sitecustomize.py")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), START_UP]))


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
def beside_torch(monkeypatch):
    """In child processes TVM imports PyTorch, as it does for a user who has both."""
    folders = [each for each in os.environ["PYTHONPATH"].split(os.pathsep) if each != START_UP]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(folders))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def project(tvm, folder):
    """The current folder, with m.onnx and one build, `cpu`."""
    import models

    models.write_onnx("m.onnx")
    models.write_builds(folder, cpu=models.X86)
    return folder
