import ast
import builtins
import inspect
import os
import platform
import re
import shutil
import sys
import typing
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
SESSIONS = [page for page in PAGES if page != TUTORIAL and "```console" in page.read_text()]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def code(page):
    return "\n".join(blocks(page, "python"))


def needs_tvm(page):
    return bool(re.search(r"import tvm\b|to_tvm|tvm_kwargs", code(page)))


def as_case(page):
    return pytest.param(page, id=page.name, marks=[pytest.mark.heavy] if needs_tvm(page) else [])


@pytest.mark.parametrize("page", list(map(as_case, filter(code, PAGES))))
def test_the_python_of_a_page_runs(page, request, tmp_path):
    if needs_tvm(page):
        request.getfixturevalue("tvm")
    script = tmp_path / "page.py"
    script.write_text(code(page))
    succeeded(python(script, cwd=ROOT / "docs/example"))


def session(page, plugins=""):
    """Runs the page's commands in turn, and yields what each printed and what the page says."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"PATH": path, "TVMREG_PLUGINS": plugins}
    for step in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, _, expected = step.partition("\n")
        yield process("sh", "-c", f"{command} 2>&1", env=env).stdout, expected


@pytest.mark.parametrize("page", SESSIONS, ids=lambda page: page.name)
def test_a_console_session_prints_what_the_page_says(page, folder):
    pytest.importorskip("tvmreg_example_npu", reason="needs the example plugin installed")
    shutil.copy(ROOT / "docs/example/tvmreg.toml", folder)
    shutil.copytree(RECORDED, folder / "db")
    for printed, expected in session(page, plugins="tvmreg-example-npu"):
        assert printed == expected


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the tutorial is for an x86-64 PC")
def test_the_tutorial_works_as_typed(tvm, tool, folder):
    tool("qemu-aarch64")
    files = re.findall(r'^```\w+ title="(.*?)"\n(.*?)^```', TUTORIAL.read_text(), re.S | re.M)
    for name, text in files:
        (folder / name).write_text(text)
    for printed, expected in session(TUTORIAL):
        # Builds are listed as they finish.
        assert sorted(printed.splitlines()) == sorted(expected.splitlines())
    assert sorted(path.name for path in (folder / "dist").iterdir()) == ["pc.so", "pi.so"]


def test_the_build_file_in_the_manual_is_sound(folder):
    (folder / "tvmreg.toml").write_text(blocks(ROOT / "docs/build-files.md", "toml")[0])
    assert (run("validate").output, list(tvmreg.load())) == ("", ["pi", "pi-static"])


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
    [*PAGES, ROOT / "CONTRIBUTING.md", *sorted(FOLDER.iterdir())],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / file).exists()
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file).read_text()) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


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
