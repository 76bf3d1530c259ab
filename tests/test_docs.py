import ast
import builtins
import inspect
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
from tvmreg import llvm, signatures, testing, tuning, wording
from tvmreg.catalog.defs.options import Traits
from tvmreg.catalog.hookspecs import YIELDS

from databases import RECORDED
from generate_reference import FOLDER, MODULES, members, pages
from helpers import PI, ROOT, process, python, registry_with, run, succeeded

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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
        (folder / name).write_text("\n".join(texts))


def code(page):
    return "\n".join(blocks(page, "python"))


def needs_tvm(page):
    return bool(re.search(r"import tvm\b|to_tvm|tvm_kwargs", code(page)))


def as_case(page):
    return pytest.param(page, id=page.name, marks=[pytest.mark.heavy] if needs_tvm(page) else [])


@pytest.mark.parametrize("page", list(map(as_case, filter(code, PAGES))))
def test_the_python_of_a_page_runs(page, request, folder):
    if needs_tvm(page):
        request.getfixturevalue("tvm")
    save_files(page, folder)
    (folder / "page.py").write_text(code(page))
    succeeded(python("page.py"))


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
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == pages()


def test_the_reference_names_every_kind_that_a_shared_code_is_for():
    (row,) = re.findall(r"(?m)^\| `gpu-limit` \| (.*?) \|", pages()["codes.md"])
    for kind in ("metal", "webgpu"):
        assert "gpu-limit" in [f.code for f in tvmreg.check(f"{kind} -max_num_threads=65536")]
        assert kind in row.split(", ")


def test_the_reference_explains_every_type_in_its_signatures():
    page = pages()["api.md"]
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
    [*PAGES, *sorted([*ROOT.glob("C*.md"), *ROOT.glob("plugins/*/README.md"), *FOLDER.iterdir()])],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / file).exists()
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file).read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def marked(page):
    """What stands in code marks, outside the examples."""
    return re.findall(r"`([^`]+)`", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))


def named_in(*pages):
    return {word for page in pages for text in marked(page) for word in re.findall(r"\w+", text)}


def test_every_hook_and_public_name_is_documented():
    names = {*YIELDS, *Traits.__optional_keys__}
    for module in (tvmreg, llvm, signatures, testing, tuning, wording):
        names.update(module.__all__)
    assert names - named_in(*PAGES) == set()


def test_the_reference_makes_no_member_public_by_accident():
    """A new member belongs in a written page, or in the generator's INTERNAL."""
    values = [getattr(each, name) for each in map(import_module, MODULES) for name in each.__all__]
    shown = {
        (cls.__name__, name) for cls in filter(inspect.isclass, values) for name in members(cls)
    }
    assert ("Target", "export") in shown
    documented = named_in(*PAGES)
    assert {pair for pair in shown if pair[1] not in documented} == set()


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
    assert used - named_in(*PAGES) == set()


# The pages that give signatures, each with the holders of the functions that it describes.
HOLDERS = {
    "hooks.md": [
        tvmreg,
        wording,
        tvmreg.CheckContext,
        tvmreg.BuildContext,
        tvmreg.RunsOnContext,
        tvmreg.InstructionKindDef,
    ],
    "declaring-kinds.md": [tvmreg.TargetKindDef, tvmreg.Target],
    "devices.md": [tvmreg],
    "llvm.md": [llvm, llvm.Llvm],
    "targets.md": [tvmreg, tvmreg.Target, tvmreg.TargetKind],
}


def parameters_of(function):
    """As the manual writes them, with a `*` before those that must be given by keyword."""
    written = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in written:
            written.append("*")
        written.append(f"**{name}" if parameter.kind is parameter.VAR_KEYWORD else name)
    return [name for name in written if name != "self"]


def documented_signatures(page):
    """Calls in the text, whose arguments are values, are no signatures."""
    for text in marked(ROOT / "docs" / page):
        call = re.fullmatch(r"(?:tvmreg\.)?(\w+)\(([\w\s,*=()]*)\)", text)
        if call:
            parameters = [part.partition("=")[0].strip() for part in call[2].split(",")]
            yield call[1], list(filter(None, parameters))


@pytest.mark.parametrize("page", HOLDERS)
def test_documented_signatures_are_the_real_ones(page):
    documented = list(documented_signatures(page))
    assert documented
    for name, parameters in documented:
        functions = [getattr(holder, name) for holder in HOLDERS[page] if hasattr(holder, name)]
        assert parameters in list(map(parameters_of, functions)), name


def test_each_hook_stands_beside_the_signature_of_what_it_yields():
    rows = re.findall(r"(?m)^\| `(\w+)` \| `(\w+)\(", (ROOT / "docs/hooks.md").read_text())
    assert dict(rows) == {hook: sort.__name__ for hook, sort in YIELDS.items()}


def test_the_example_plugin_uses_every_hook():
    source = (ROOT / "plugins/tvmreg-example-npu/tvmreg_example_npu/__init__.py").read_text()
    assert [hook for hook in YIELDS if f"def {hook}(" not in source] == []
