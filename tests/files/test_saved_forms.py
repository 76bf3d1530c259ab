"""Encodings, tabs and files of lines."""

import pytest

import tvmreg
from tvmreg.files import documents

from helpers import refused


def read(folder, content, name="a.yaml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return documents.read(name)


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("form", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_utf_form(folder, form, mark):
    assert read(folder, f"{mark}model: é".encode(form)).data == {"model": "é"}


@pytest.mark.parametrize("head", [b"\0\0\0\0", b"\0\1\2\3", b"\1\0\0\0", b"\x7fELF\0"])
def test_binary_data_is_not_taken_for_a_utf_form(folder, head):
    assert "binary" in refused(read, folder, head + b"abcd")[0].message


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("a:\tb\t# Why.\n\t\nc: [1,\t2]\t\n", {"a": "b", "c": [1, 2]}),
        ("a:\n  b:\t1\n\t# Why.\n\t\n  c:\t'x:\ty'\n", {"a": {"b": 1, "c": "x:\ty"}}),
        ("a:\n  b: [\n\t1,\n\t2]\n  c: |\n    x\n    \ty\n", {"a": {"b": [1, 2], "c": "x\n\ty\n"}}),
        (
            "a:\n\t- b: 1\n\t  c: 2\n\t-\tb: 3\n\t\tc: 4",
            {"a": [{"b": 1, "c": 2}, {"b": 3, "c": 4}]},
        ),
        ("a:\n\tb: one\n\t\ttwo\n\tc: >\n\t\tx\n\t\ty\n", {"a": {"b": "one two", "c": "x y\n"}}),
    ],
)
def test_tabs_in_yaml_with_one_meaning(folder, text, data):
    assert read(folder, text).data == data


@pytest.mark.parametrize("text", ["a:\n    b:\n\tc: 1", "a:\n  b:\n  \tc: 1", "a:\n  - x\n\t- y"])
def test_indenting_with_tabs_beside_spaces_is_refused_with_its_cause(folder, text):
    (error,) = refused(read, folder, text)
    assert (error.line, "Indent with spaces" in error.hint) == (3, True)


def test_a_tab_counts_as_one_column(folder):
    (error,) = refused(read, folder, "a:\n\tb:\n\t\tc:\t!x 1")
    assert (error.line, error.column) == (3, 6)


def test_a_file_of_lines_may_have_comments(folder):
    (folder / "a.jsonl").write_text('// Exported.\n"c"\n  # Next.\n"test"\n')
    assert list(tvmreg.load("a.jsonl")) == ["2", "4"]


def test_a_list_in_a_file_of_lines_gets_one_error(folder):
    (folder / "a.jsonl").write_text('\n[\n  {\n    "kind": "c"\n  }\n]\n')
    (error,) = refused(tvmreg.load, "a.jsonl")
    assert (error.line, "each line must hold one target" in error.message) == (2, True)
