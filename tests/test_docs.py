import ast
import builtins
import inspect
import json
import os
import platform
import re
import shutil
import sys
import textwrap
import typing
from collections import defaultdict
from importlib import import_module

import pytest

import tvmreg
from tvmreg.catalog import hookspecs
from tvmreg.catalog.defs.options import Traits
from tvmreg.catalog.hookspecs import YIELDS

from databases import RECORDED
from generate_reference import COMPANIONS, FOLDER, MODULES, members, pages
from helpers import PI, ROOT, process, python, registry_with, run, succeeded

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCES = sorted(FOLDER.iterdir())
# These take long to make, so each has a script of its own.
MEASURED = {"onnx-operators.md", "proven-tags.md"}
TUTORIAL = ROOT / "docs/tutorial.md"
PLUGIN_GUIDE = ROOT / "docs/writing-a-plugin.md"
SESSIONS = [p for p in PAGES if p not in (TUTORIAL, PLUGIN_GUIDE) and "```console" in p.read_text()]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def save_files(page, folder):
    """Writes each block that has a title into the file of that name, one after another."""
    files = defaultdict(list)
    for name, text in re.findall(
        r'^```\w+ title="(.*?)"\n(.*?)^```', page.read_text(), re.S | re.M
    ):
        files[name].append(text)
    for name, texts in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(texts))


def code(page):
    return "\n".join(blocks(page, "python"))


def needs_tvm(page):
    return bool(re.search(r"import tvm\b|to_tvm|tvm_kwargs", code(page)))


def as_case(page):
    return pytest.param(page, id=page.name, marks=[pytest.mark.heavy] if needs_tvm(page) else [])


@pytest.mark.parametrize("page", list(map(as_case, filter(code, [*PAGES, *REFERENCES]))))
def test_the_python_of_a_page_runs(page, request, folder):
    if needs_tvm(page):
        request.getfixturevalue("tvm")
    save_files(page, folder)
    (folder / "page.py").write_text(code(page))
    plugins = "tvmreg-example-npu" if "example_npu" in code(page) else ""
    if plugins:
        pytest.importorskip("tvmreg_example_npu", reason="needs the example plugin installed")
    succeeded(python("page.py", env={"TVMREG_PLUGINS": plugins}))


def session(page, plugins="", **env):
    """Runs the page's commands in turn, and yields what each printed and what the page says."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"PATH": path, "TVMREG_PLUGINS": plugins, **env}
    for step in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, _, expected = step.partition("\n")
        yield process("sh", "-c", f"{command} 2>&1", env=env).stdout, expected


@pytest.mark.parametrize("page", SESSIONS, ids=lambda page: page.name)
def test_a_console_session_prints_what_the_page_says(page, folder):
    pytest.importorskip("tvmreg_example_npu", reason="needs the example plugin installed")
    shutil.copy(ROOT / "docs/example/tvmreg.toml", folder)
    shutil.copytree(RECORDED, folder / "db")
    save_files(page, folder)
    for printed, expected in session(page, plugins="tvmreg-example-npu"):
        assert printed == expected


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the tutorial is for an x86-64 PC")
def test_the_tutorial_works_as_typed(tvm, tool, folder):
    tool("qemu-aarch64")
    save_files(TUTORIAL, folder)
    for printed, expected in session(TUTORIAL):
        # Builds are listed as they finish.
        if "timed" in expected:  # Its figures differ, and a busy machine draws a warning.
            printed = re.sub(r"(?s)^warning.unsteady.*?(?=timed)", "", printed)
            printed, expected = (
                re.sub(r"[ 0-9.]+(e-)?[0-9]*", " ", t) for t in (printed, expected)
            )
        assert sorted(printed.splitlines()) == sorted(expected.splitlines())
    assert sorted(path.name for path in (folder / "dist").iterdir()) == ["pc.so", "pi.so"]


def test_the_plugin_guide_works_as_typed(folder, monkeypatch):
    assert run("new-plugin", "tvmreg-acme-npu").exit_code == 0
    project = folder / "tvmreg-acme-npu"
    monkeypatch.chdir(project)
    settings = (project / "pyproject.toml").read_text()
    entry_point, commented_out = blocks(PLUGIN_GUIDE, "toml")
    assert entry_point in settings
    assert textwrap.indent(commented_out, "# ") in settings
    # pip would need the network, so this writes what it would.
    info = project / "src/tvmreg_acme_npu-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: tvmreg-acme-npu\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tvmreg]\nacme_npu = tvmreg_acme_npu\n")
    save_files(PLUGIN_GUIDE, project)
    for printed, expected in session(PLUGIN_GUIDE, "acme_npu", PYTHONPATH=project / "src"):
        assert printed == expected
    assert "3 passed" in succeeded(
        python("-m", "pytest", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1})
    )


def test_the_keys_for_building_in_the_manual_are_sound(folder):
    (folder / "tvmreg.toml").write_text(blocks(ROOT / "docs/building.md", "toml")[0])
    assert (run("validate").output, list(tvmreg.load())) == ("", ["pi"])


def test_migrate_makes_the_diff_in_the_manual(folder):
    (diff,) = blocks(ROOT / "docs/migrating.md", "diff")
    old, new = ("".join(re.findall(rf"(?m)^{sign}(.*\n)", diff)) for sign in ("-", r"\+"))
    (folder / "build.py").write_text(f"import tvm\n{old}")
    run("migrate", "build.py", "--write")
    assert (folder / "build.py").read_text() == f"import tvm\n{new}"


def test_the_references_are_fresh():
    written = {path.name: path.read_text() for path in REFERENCES}
    assert written.keys() - pages().keys() == MEASURED
    assert {name: text for name, text in written.items() if name not in MEASURED} == pages()


def test_the_reference_names_every_kind_that_a_shared_code_is_for():
    (row,) = re.findall(r"(?m)^\| `gpu-limit` \| (.*?) \|", pages()["codes.md"])
    for kind in ("metal", "webgpu"):
        assert "gpu-limit" in [f.code for f in tvmreg.check(f"{kind} -max_num_threads=65536")]
        assert kind in row.split(", ")


def test_the_reference_explains_every_type_in_its_signatures():
    page = pages()["api.md"] + pages()["hooks.md"]
    signatures = " ".join(re.findall(r"(?m)^(?:- )?`(\w+[(:].*?)`(?::|$)", page))
    used = set(re.findall(r"(?<![\w.'])[A-Z]\w+", signatures))
    explained = set(re.findall(r"(?m)^(?:###|\|) `(\w+)`", page))
    assert {"Spec", "Target"} <= used
    assert used - explained - {*dir(builtins), *dir(typing), "Self", "Unpack"} == set()


def test_every_code_in_the_source_is_in_the_reference():
    source = "".join(path.read_text() for path in (ROOT / "tvmreg").rglob("*.py"))
    raised = r'(?:refusal|Finding|report\.error|report\.add)\(\s*(?:"\w+",\s*)??"(\w+-[\w-]+)"'
    codes = set(re.findall(raised, source))
    assert len(codes) > 50
    assert [code for code in codes if f"`{code}`" not in pages()["codes.md"]] == []


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted([*ROOT.glob("C*.md"), *ROOT.glob("plugins/*/README.md"), *REFERENCES])],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (file or page.name)
        assert linked.exists()
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def marked(text):
    """What stands in code marks, outside the examples."""
    return re.findall(r"`([^`]+)`", re.sub(r"(?ms)^```.*?^```", "", text))


def named_in(*texts):
    return {word for text in texts for each in marked(text) for word in re.findall(r"\w+", each)}


def public_values():
    modules = map(import_module, MODULES)
    return {name: getattr(module, name) for module in modules for name in module.__all__}


def test_every_hook_and_public_name_is_explained():
    values = [*public_values().values(), *(getattr(hookspecs, hook) for hook in YIELDS)]
    reference = pages()["api.md"] + pages()["hooks.md"]
    for value in values:
        if inspect.isclass(value) or inspect.isfunction(value):
            assert inspect.cleandoc(value.__doc__) in reference
    assert {*public_values(), *YIELDS} <= set(re.findall(r"(?m)^#+ `(\w+)`", reference))
    assert Traits.__optional_keys__ - named_in(Traits.__doc__) == set()


@pytest.mark.parametrize("sort", YIELDS.values(), ids=lambda sort: sort.__name__)
def test_a_definitions_docstring_explains_its_arguments(sort):
    arguments = inspect.signature(sort).parameters.keys() - {"name", "doc", "traits"}
    assert arguments - named_in(sort.__doc__) == set()


def test_the_reference_makes_no_member_public_by_accident():
    """A new member belongs in a page or its class's docstring, or in the generator's INTERNAL."""
    classes = list(filter(inspect.isclass, public_values().values()))
    assert "export" in members(tvmreg.Target)
    written = named_in(*(page.read_text() for page in PAGES))
    recorded = ROOT.glob("tests/release/*/python.json")
    released = {name for path in recorded for name in json.loads(path.read_text())}
    shown = {
        f"{cls.__name__}.{name}"
        for cls in classes
        for name in members(cls).keys() - written - named_in(cls.__doc__)
    }
    assert shown - released == set()


def members_of(*classes):
    return {name for sort in classes for name in dir(sort) if not name.startswith("_")}


def test_every_member_that_the_built_ins_use_is_documented():
    contexts = []
    rules = [
        tvmreg.CheckDef("a", contexts.append),
        tvmreg.CheckDef("b", contexts.append, scope="build"),
    ]
    build = registry_with(checks=rules).build_config(PI)
    target = build.target
    values = [*contexts, build, build.runtime, target, target.kind, target.llvm, target.cpu]
    values += [target.cpu.triple, target.cpu.architecture, target.origins["mcpu"]]
    used = set()
    for path in (ROOT / "tvmreg/builtin").rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        used.update(node.attr for node in nodes if isinstance(node, ast.Attribute))
    used &= members_of(*values) - members_of(tuple)
    assert {"is_like", "reported", "own_features"} <= used
    assert used - named_in(*(page.read_text() for page in PAGES), *pages().values()) == set()


# The pages that give signatures, each with the holders of the functions that it describes.
HOLDERS = {
    "devices.md": [tvmreg, tvmreg.Artifact],
    "targets.md": [tvmreg, tvmreg.Target],
}


def documented_signatures(page):
    """Calls in the text, whose arguments are values, are no signatures."""
    for text in marked((ROOT / "docs" / page).read_text()):
        if call := re.fullmatch(r"(?:tvmreg\.)?(\w+)\(([\w\s,]*)\)", text):
            yield call[1], re.findall(r"\w+", call[2])


@pytest.mark.parametrize("page", HOLDERS)
def test_documented_signatures_are_the_real_ones(page):
    documented = list(documented_signatures(page))
    assert documented
    for name, arguments in documented:
        function = next(getattr(each, name) for each in HOLDERS[page] if hasattr(each, name))
        parameters = dict(inspect.signature(function).parameters)
        parameters.pop("self", None)
        assert arguments == list(parameters)[: len(arguments)], name
        left_out = list(parameters.values())[len(arguments) :]
        assert all(each.default is not each.empty for each in left_out), name


def test_each_hook_stands_beside_the_signature_of_what_it_yields():
    for section in pages()["hooks.md"].split("\n## ")[1:]:
        sort = YIELDS[section.split("`")[1]].__name__
        assert f"\n`{sort}(name: str" in section
        assert re.findall(r"(?m)^### `(\w+)`", section) == [sort, *COMPANIONS.get(sort, ())]
    assert re.findall(r"(?m)^## `(\w+)`", pages()["hooks.md"]) == list(YIELDS)


def test_the_example_plugin_uses_every_hook():
    source = (ROOT / "plugins/tvmreg-example-npu/tvmreg_example_npu/__init__.py").read_text()
    assert [hook for hook in YIELDS if f"def {hook}(" not in source] == []
