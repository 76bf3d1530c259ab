import ast
import json
import os
import sys
from pathlib import Path

import pytest

import tvmreg
from tvmreg.base.releases import release_of
from tvmreg.bridge import reflection
from tvmreg.tvms.choice import record_of
from tvmreg.tvms.learning import learn_installed

from helpers import python, run, succeeded

# A fork under another name, with a kind that crashes and one that guesses from the machine.
FORK = """
import os, sys, types
__version__ = "3.1"
OPTIONS = {
    "c": {"mcpu": "runtime.String"},
    "npu": {"lanes": "IntImm", "arch": "str", "dims": "Array<int>", "odd": "acme.Thing"},
    "fragile": {"x": "bool"},
}
class Target:
    list_kinds = staticmethod(lambda: list(OPTIONS))
    def __init__(self, config):
        if config["kind"] == "fragile":
            os.abort()
        self.config = config
        self.kind = types.SimpleNamespace(default_device_type=12, default_keys=[config["kind"]])
    def export(self):
        return {"lanes": 8, "arch": "sm_%d" % os.getpid(), **self.config}
kinds = types.SimpleNamespace(options_from_name=OPTIONS.get)
target = types.SimpleNamespace(Target=Target, TargetKind=kinds, list_tags=dict)
sys.modules[__name__ + "._ffi.registry"] = types.SimpleNamespace(
    list_global_func_names=lambda: ["target.build.c"], get_global_func=lambda *_: None
)
print("hello from the fork")
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="a crash needs a child process")


@needs_fork
def test_it_survives_a_crash_and_keeps_the_machine_out(folder):
    Path("acme_tvm.py").write_text(FORK)
    command = ("learn", "--python", sys.executable, "--import", "acme_tvm", "--out")
    result = run(*command, "one.json")
    assert result.exit_code == 0
    assert "kind fragile: it crashes" in result.stderr
    assert "acme.Thing is taken as text" in result.stderr
    run(*command, "two.json")
    assert Path("one.json").read_text() == Path("two.json").read_text()
    target = tvmreg.target({"kind": "npu", "dims": [1, 2]}, tvm="one.json")
    assert dict(target.attrs) == {"dims": (1, 2), "lanes": 8}
    assert not tvmreg.check("fragile -x", tvm="one.json")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import os; os.abort()", "status -6"),
        ("raise RuntimeError('no libtvm')", "RuntimeError: no libtvm"),
        ("", "is no TVM"),
    ],
)
def test_a_failure_keeps_its_cause_and_the_old_profile(folder, source, words):
    Path("broken.py").write_text(source)
    Path("old.json").write_text('{"profile_version": 1}')
    result = run("learn", "--python", sys.executable, "--import", "broken", "--out", "old.json")
    assert (result.exit_code, words in result.stderr) == (1, True)
    assert Path("old.json").read_text() == '{"profile_version": 1}'


def test_it_leaves_another_file_alone(folder):
    Path("mine.json").write_text("{}")
    assert "foreign-file" in run("learn", "--out", "mine.json").stderr
    assert "no-such-python" in run("learn", "--python", "no-such-python", "--out", "x.json").stderr
    assert os.listdir() == ["mine.json"]


def test_the_child_needs_only_python_3_8():
    for path in Path(reflection.__file__).parent.glob("*.py"):
        tree = ast.parse(path.read_text(), feature_version=(3, 8))
        imports = [n for n in ast.walk(tree) if isinstance(n, ast.ImportFrom) and not n.level]
        assert {node.module.partition(".")[0] for node in imports} <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("version", "has_relay", "release"),
    [
        ("0.1.0a4", False, 27),
        ("0.12.0", False, 27),
        ("0.25.dev0", False, 25),
        ("0.28.dev3+gabc", False, 28),
        ("0.14.dev273", True, 14),
        ("2.1", True, 19),
    ],
)
def test_a_forks_version_is_not_taken_for_a_release(version, has_relay, release):
    assert release_of(version, has_relay) == release


def test_the_stock_wheels_profile_changes_no_tag_and_its_record_is_fresh(tvm, folder):
    import record_tvm

    profile = learn_installed()
    assert record_tvm.record(profile) == record_of(27)
    assert str(Path.home()) not in json.dumps(profile)
    for tag in tvmreg.tags():
        learned = tvmreg.target(tag, tvm="installed", ignore=["missing-codegen"])
        assert learned == tvmreg.target(tag), tag
    assert tvmreg.check("vulkan", tvm="installed")[0].code == "missing-codegen"


@needs_fork
def test_a_tvm_that_another_package_brings_is_found(folder):
    inner = folder / "acme/3rdparty/tvm/python/tvm"
    for part in ("ir", "target"):
        (inner / part).mkdir(parents=True)
    (inner / "target/tag.py").touch()
    (inner / "__init__.py").write_text(FORK)
    (folder / "acme/__init__.py").write_text(
        f"import sys; sys.path.insert(0, {str(inner.parent)!r})\n"
        "import tvm; tvm.OPTIONS['own'] = {}"
    )
    script = "import acme, tvmreg; print(tvmreg.target('own', tvm='installed').to_tvm().config)"
    assert "'kind': 'own'" in succeeded(python("-c", script))
