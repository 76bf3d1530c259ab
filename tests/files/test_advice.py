"""A hint on a syntax error names the cause, and following it gives what was meant."""

import pytest

import tvmreg

from helpers import refused

MEANT = {"kind": "llvm", "mattr": ["+avx2", "+fma"], "fast-math": True, "mtriple": "x86_64-linux"}
TOML = """[builds.a.target]
kind = "llvm"  # "Why" it's so.
mattr = [
  "+avx2", "+fma",
]
fast-math = true
mtriple = "x86_64-linux"
"""
INLINE = """[builds.a]
target = { kind = "llvm", mattr = ["+avx2", "+fma"], fast-math = true, mtriple = "x86_64-linux" }
"""
JSON = '{"kind": "llvm", "mattr": ["+avx2", "+fma"], "fast-math": true, "mtriple": "x86_64-linux"}'


def curly(text):
    return text.replace("<", "\u201c").replace(">", "\u201d").replace("`", "\u2019")


def followed(folder, name, text):
    """The builds, once each hint's line has replaced the line that it is about; and the hints."""
    lines, hints = text.split("\n"), []
    for _ in lines:
        (folder / name).write_text("\n".join(lines), "utf-8")
        try:
            return tvmreg.load(name), " ".join(hints)
        except tvmreg.ConfigError as error:
            (finding,) = error.findings
        cause, lines[finding.line - 1] = finding.hint.split(" Write: ")
        hints.append(cause)
    raise AssertionError(hints)


EITHER = [
    ("true", "True", "spells True as true"),
    ("true", "TRUE", "spells TRUE as true"),
    ("true", "yes", "spells yes as true"),
    ('"llvm"', "llvm", "Text needs quotes"),
    ('"x86_64-linux"', "x86_64-linux", "Text needs quotes"),
    ('"+avx2", "+fma"', "+avx2, +fma", "Text needs quotes"),
    ('"llvm"', "<llvm>", "curly"),
    ('"llvm"', '"llvm>', "curly"),
    ('"llvm"', '<llvm"', "curly"),
    ('"+fma"', "`+fma`", "curly"),
]


@pytest.mark.parametrize("good", [TOML, INLINE], ids=["table", "inline"])
@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [*EITHER, ("kind", "<kind>", "curly"), ("builds.a", "builds.<a>", "curly")],
)
def test_toml(folder, good, right, wrong, cause):
    builds, hints = followed(folder, "a.toml", curly(good.replace(right, wrong)))
    assert (builds["a"], cause in hints) == (tvmreg.build_config(MEANT), True)


@pytest.mark.parametrize(
    ("text", "name", "meant"),
    [
        ("[builds.a]\ntarget = c -keys=a,b -model=x # Why.", "a", "c -keys=a,b -model=x"),
        ("builds.a = { target = c -model=x }", "a", "c -model=x"),
        ("builds.a.target = [c -model=v8.2]", "a", "c -model=v8.2"),
        ('builds.a.target = { kind = "c", model = nano }', "a", "c -model=nano"),
        ('builds.a.target = { kind = "c", model = 4b }', "a", "c -model=4b"),
        ('builds.a.target = { kind = "c", model = 1.2.3 }', "a", "c -model=1.2.3"),
        ('[builds.my pi]\ntarget = "c"', "my pi", "c"),
        ('tags.lab/pi = "c"\nbuilds.a.target = lab/pi', "a", "c"),
        ('builds.a.target = "c>', "a", "c"),
    ],
)
def test_toml_text_without_quotes(folder, text, name, meant):
    builds, _ = followed(folder, "a.toml", curly(text) + "\n")
    assert builds == {name: tvmreg.build_config(meant)}


@pytest.mark.parametrize("word", ["None", "null"])
def test_toml_has_no_none(folder, word):
    (folder / "a.toml").write_text(f'[builds.a]\ntarget = "c"\nhost = {word}')
    assert refused(tvmreg.load, "a.toml")[0].hint == f"TOML has no {word}. Leave the key out."


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        *EITHER,
        ('"kind"', "kind", "Keys need quotes"),
        ('"kind"', "<kind>", "curly"),
        ('"', "", "Keys need quotes in JSON. Text needs quotes."),
        ('"', "'", "not single ones"),
        ("}", ', "host": None}', "spells None as null"),
        (JSON, repr(MEANT), "not single ones. JSON spells True as true."),
    ],
)
def test_json_in_a_file_and_as_a_spec(folder, right, wrong, cause):
    text = curly(JSON.replace(right, wrong))
    builds, hints = followed(folder, "a.json", text.replace(", ", ", // Why.\n") + "\n")
    assert builds["default"] == tvmreg.build_config(MEANT)
    assert cause.split(".")[0] in hints
    hint, spec = refused(tvmreg.target, text)[0].hint.split(" Write: ")
    assert (tvmreg.target(spec), cause in hint) == (tvmreg.target(MEANT), True)


@pytest.mark.parametrize(
    ("spec", "hint"),
    [
        ("{kind: llvm", "Keys need quotes in JSON."),
        (repr({"kind": "c", "model": "x" * 400}), "JSON takes double quotes, not single ones."),
        ('{"kind": "llvm" "mcpu": "x"}', ""),
        ('{"kind": "llvm", "num-cores": 08}', ""),
    ],
)
def test_no_line_is_spelt_out_that_would_not_work(spec, hint):
    assert refused(tvmreg.target, spec)[0].hint == hint


@pytest.mark.parametrize("name", ["a.toml", "a.json", "a.jsonl", "a.yaml"])
def test_a_markdown_fence(folder, name):
    (folder / name).write_text('```text\n{"kind": "c"}\n```\n')
    assert "Markdown" in refused(tvmreg.load, name)[0].hint


@pytest.mark.parametrize(
    ("name", "text", "where"),
    [
        ("a.toml", 'kind =~"c"', "This line"),
        ("a.toml", 'kind~= "c"', "This line"),
        ("a.toml", '[builds.a]\n~~target = "c"', "This line"),
        ("a.json", '{"kind":~"c"}', "This line"),
        ("a.yaml", "kind:~c\nmodel: x", "The line before"),
    ],
)
def test_a_no_break_space(folder, name, text, where):
    (folder / name).write_text(text.replace("~", "\u00a0"), "utf-8")
    hint = refused(tvmreg.load, name)[0].hint
    assert hint.startswith(f"{where} has an invisible character (no-break space)")
