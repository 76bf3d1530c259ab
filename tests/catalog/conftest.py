import textwrap

import pytest

from helpers import python


class Site:
    """A folder of installed distributions, and processes that see it."""

    def __init__(self, path):
        self.path = path

    def install(self, name, source, entry_points=None, version="1.0"):
        module = name.replace("-", "_")
        info = self.path / f"{module}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(
            entry_points or f"[tvmreg]\nep_{module} = {module}\n"
        )
        header = "import sys\nimport tvmreg\nfrom tvmreg import *\n"
        (self.path / f"{module}.py").write_text(header + textwrap.dedent(source))
        return info

    def python(self, *args, **env):
        ours = "tvmreg-byoc,tvmreg-example-npu,tvmreg-boards,tvmreg-tilelang"
        base = {"PYTHONPATH": self.path, "TVMREG_PLUGINS": None, "TVMREG_DISABLE_PLUGINS": ours}
        return python(*args, env={**base, **env})

    def run(self, *args, **env):
        return self.python("-m", "tvmreg", *args, **env)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
