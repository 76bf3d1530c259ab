import os
import re
import shutil
import sys

import pytest

import tvmreg
from tvmreg import signatures
from tvmreg.catalog.hookspecs import YIELDS

from databases import RECORDED
from generate_reference import FOLDER, pages
from helpers import ROOT, process, python, run, succeeded

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def code(page):
    return "\n".join(blocks(page, "python"))


@pytest.mark.parametrize("page", list(filter(code, PAGES)), ids=lambda page: page.name)
def test_the_python_of_a_page_runs(page, request, tmp_path):
    if re.search(r"import tvm\b|to_tvm|tvm_kwargs", code(page)):
        request.getfixturevalue("tvm")
    script = tmp_path / "page.py"
    script.write_text(code(page))
    succeeded(python(script, cwd=ROOT / "docs/example"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_a_console_session_prints_what_the_page_says(page, folder):
    pytest.importorskip("tvmreg_example_npu", reason="needs the example plugin installed")
    shutil.copy(ROOT / "docs/example/tvmreg.toml", folder)
    shutil.copytree(RECORDED, folder / "db")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"PATH": path, "TVMREG_PLUGINS": "tvmreg-example-npu"}
    for step in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, _, printed = step.partition("\n")
        assert process("sh", "-c", f"{command} 2>&1", env=env).stdout == printed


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


def test_every_code_in_the_source_is_in_the_reference():
    source = "".join(path.read_text() for path in (ROOT / "tvmreg").rglob("*.py"))
    raised = r'(?:refusal|Finding|report\.error|report\.add)\(\s*(?:"\w+",\s*)??"(\w+-[\w-]+)"'
    codes = set(re.findall(raised, source))
    assert len(codes) > 50
    assert [code for code in codes if f"`{code}`" not in pages()["codes.md"]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / file).exists()
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file).read_text()) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_hook_and_public_name_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    assert [
        name for name in (*YIELDS, *tvmreg.__all__, *signatures.__all__) if name not in manual
    ] == []


def test_the_example_plugin_uses_every_hook():
    source = (ROOT / "plugins/tvmreg-example-npu/tvmreg_example_npu/__init__.py").read_text()
    assert [hook for hook in YIELDS if f"def {hook}(" not in source] == []
