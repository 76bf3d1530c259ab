import pytest

from helpers import require_the_extra_build


@pytest.fixture(scope="session")
def tvm(tvm):
    require_the_extra_build()
    return tvm


@pytest.fixture
def project(tvm, folder):
    """The current folder, with m.onnx and one build, `cpu`."""
    import models

    models.write_onnx("m.onnx")
    models.write_builds(folder, cpu=models.X86)
    return folder
