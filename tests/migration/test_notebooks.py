import json

import pytest

from helpers import migrated, run

OLD = '"llvm -mcpu=skylake"'
NEW = '{"kind": "llvm", "mcpu": "skylake"}'


def notebook(*sources, as_lines=True, **style):
    cells = [{"cell_type": "markdown", "source": [f"Target({OLD})"]}]
    for source in sources:
        written = source.splitlines(keepends=True) if as_lines else source
        cells.append({"cell_type": "code", "outputs": [{"text": [OLD]}], "source": written})
    return json.dumps({"cells": cells, "nbformat": 4}, **style)


@pytest.mark.parametrize("as_lines", [True, False])
@pytest.mark.parametrize(
    "style", [{}, {"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}]
)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_only_the_targets_in_code_cells_change(folder, as_lines, style, encoding, end):
    def written(string, table):
        text = notebook(
            "!pip install apache-tvm \\\n  numpy\nimport tvm\nif 1:\n    %env A=1",
            "",
            f'face = "é😀\\t"; target = {string}',
            "%%time\ntvm.compile(mod, target)\ntvm.compile?",
            f"rest = (7\n  % 2); tvm.target.Target({table})",
            as_lines=as_lines,
            **style,
        )
        return text.replace("\n", end).encode(encoding)

    assert migrated(folder, written(OLD, OLD), "a.ipynb") == (written(f"'{NEW}'", NEW), [])


def test_a_string_over_two_lines_is_rewritten(folder):
    new, _ = migrated(
        folder, notebook('Target("llvm"\n  " -mcpu=skylake")\n1', indent=1), "a.ipynb"
    )
    assert json.loads(new)["cells"][1]["source"] == [f"Target({NEW})\n", "1"]


@pytest.mark.parametrize(
    "cells",
    [
        [f"target = {OLD}", "Target(target)", "target.split()"],
        [f"target = {OLD}", "Target(target)", "!tvmc compile --target '{target}' a.onnx"],
        [f"target = {OLD}", "Target(target)", "%timeit tune(target)"],
        [f"!tvmc compile --target {OLD} a.onnx"],
        [f"%%bash\nTARGET={OLD}"],
        [f"Target({OLD}) oops"],
    ],
)
def test_what_is_uncertain_is_reported_at_its_line_of_the_file(folder, cells):
    text = notebook(*cells, indent=1)
    lines = [number for number, line in enumerate(text.split("\n"), 1) if "skylake" in line]
    assert migrated(folder, text, "a.ipynb") == (text, [lines[2]])


@pytest.mark.parametrize(
    "text", ["", "{", "[]", '{"worksheets": []}', '{"cells": [{"cell_type": "code"}]}']
)
def test_a_damaged_notebook_is_named(folder, text):
    (folder / "a.ipynb").write_text(text)
    assert "warning[bad-syntax]" in run("migrate", ".").stderr
