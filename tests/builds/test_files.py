import codecs
import json
import re
from pathlib import Path

import jsonschema
import pytest

import tvmreg
from tvmreg import TagDef
from tvmreg.files import documents

from helpers import ROOT, refused, registry_with, run, run_json

BAD = Path(__file__).with_name("bad")
EXAMPLE = ROOT / "docs/example/tvmreg.toml"

CLEAN = {
    "toml": """tvm = "0.27"
[builds.gpu.target]
    kind = "cuda"
    arch = "sm_80"
    max_shared_memory_per_block = 49152
    "feature.mine" = "é"
""",
    "json": """{"tvm": "0.27", "builds": {"gpu": {"target": {
    "kind": "cuda",
    "arch": "sm_80",
    "max_shared_memory_per_block": 49152,
    "feature.mine": "é"
}}}}
""",
    "yaml": """tvm: "0.27"
builds:
    gpu:
        target:
            kind: cuda
            arch: sm_80
            max_shared_memory_per_block: 49152
            feature.mine: é
""",
}
EXPECTED = tvmreg.build_config(json.loads(CLEAN["json"])["builds"]["gpu"])


def load(folder, text, name="tvmreg.toml", **choices):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tvmreg.load(name, **choices)


SAVINGS = {
    "clean": lambda text: text,
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "no last newline": str.rstrip,
    "quoted number": lambda text: text.replace("49152", '"49152"'),
    "size": lambda text: text.replace("49152", '"48 KiB"'),
    "dashes": lambda text: text.replace("max_shared_memory_per", "max-shared-memory-per"),
    "bare release": lambda text: text.replace('"0.27"', "0.27"),
}


@pytest.mark.parametrize("syntax", CLEAN)
@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_files_as_people_save_them(folder, syntax, save):
    assert load(folder, save(CLEAN[syntax]), f"BUILD.{syntax.upper()}") == {"gpu": EXPECTED}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.json",
            CLEAN["json"]
            .replace('"é"', '"é", // why\n /* , */')
            .replace("{", '{"$schema": "x",', 1),
        ),
        ("a.toml", '"$schema" = "x"\n' + CLEAN["toml"].replace('"feature.mine"', "feature.mine")),
        ("a.toml", b"# caf\xe9\n" + CLEAN["toml"].encode()),
        ("a.yml", "---\n$schema: x\n" + CLEAN["yaml"] + "---\n"),
        ("pyproject.toml", "[tool.tvmreg]\n" + CLEAN["toml"].replace("[b", "[tool.tvmreg.b")),
        *[("no-suffix", text) for text in CLEAN.values()],
    ],
)
def test_further_forms(folder, name, text):
    assert load(folder, text, name) == {"gpu": EXPECTED}


def test_yaml_anchors_and_merge_keys(folder):
    text = "builds:\n  a: &a {target: c -model=no, runtime: {name: cpp}}\n  b:\n    <<: *a\n"
    builds = load(folder, text, "a.yaml")
    assert builds["a"] == builds["b"] == tvmreg.build_config({"kind": "c", "model": "no"})


@pytest.mark.parametrize("name", sorted(p.name for p in BAD.iterdir() if p.suffix != ".expected"))
def test_a_bad_file_gets_the_messages_beside_it(name, monkeypatch):
    monkeypatch.chdir(BAD)
    result = run("validate", name)
    assert (result.exit_code, result.stdout) == (1, Path(f"{name}.expected").read_text())
    assert all(f.file == name and f.line and f.column for f in refused(tvmreg.load, name))


BOMB = "a: &a [1,1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{new}: &{new} [{','.join([f'*{old}'] * 10)}]\n"
    for old, new in zip("abcdefg", "bcdefgh", strict=True)
)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.toml", "", "empty"),
        ("a.yaml", "# nothing\n", "empty"),
        ("a.jsonl", "\n", "empty"),
        ("a.json", b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        ("a.toml", b'[builds.a]\ntarget = "c -model=caf\xe9"', "UTF-8"),
        ("a.json", " " * 2**24 + "1", "16 MiB"),
        ("a.jsonl", " " * 2**24 + '"c"\n"c"', "16 MiB"),
        ("a.json", "[" * 5000 + "]" * 5000, "64 levels"),
        ("a.json", "[" * 100 + "]" * 100, "64 levels"),
        ("a.toml", "a = " + "[" * 5000 + "]" * 5000, "64 levels"),
        ("a.toml", "a." * 5000 + "a = 1", "64 levels"),
        ("a.yaml", "[" * 5000 + "]" * 5000, "64 levels"),
        ("a.yaml", BOMB, "1,000,000"),
        ("a.yaml", "builds: &a {x: *a}", "itself"),
        ("a.yaml", "builds: {1: {target: c}}", "key must be text"),
        ("a.yaml", "kind: c\n---\nkind: llvm", "one YAML document"),
        ("a.toml", "a = " + "9" * 5000, "digits"),
        ("a.json", '{"kind": "llvm", "num-cores": ' + "9" * 5000 + "}", "64 bits"),
        ("a.json", '{"kind": "llvm", "num-cores": NaN}', "finite"),
        ("a.toml", '[builds.a]\ntarget = {kind = "c", model = 2020-01-01}', "date"),
        ("a.toml", '[tags]\na = "b"\nb = "a"\n[builds.x]\ntarget = "a"', "circle"),
        ("a.toml", '[tags]\ncuda = "c"\n[builds.x]\ntarget = "c"', "built in"),
        ("pyproject.toml", '[project]\nname = "x"', "[tool.tvmreg]"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_is_refused_with_its_cause(folder, name, text, said):
    error = refused(load, folder, text, name)[0]
    assert (error.file, said in error.message, len(str(error)) < 300) == (name, True, True)


def test_a_missing_file_and_a_folder(folder):
    assert "no such file" in refused(tvmreg.load, "nosuch.toml")[0].message
    assert "folder" in refused(tvmreg.load, folder)[0].message


TRICKY = '''# a = 1
a = """
b = [ # "
""""
"x.y" . 'z' = { k = 1.5e3, l = [1979-05-27 07:32:00.5, [2, ], { m = "}" }] }
[[t]]
[[t]]
[[t.u]]
v = [
  1, # ]
  2,
]
'''


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("a", (2, 1)),
        ("x.y.z.l[1][0]", (5, 57)),
        ("x.y.z.l[2].m", (5, 65)),
        ("t[1].u[0].v[1]", (11, 3)),
        ("t[0].nosuch", (6, 1)),
    ],
)
def test_positions_in_toml(path, place):
    document = documents.Document("a", TRICKY, "toml")
    (finding,) = document.locate([tvmreg.Finding("x", "error", "", path=path)])
    assert (finding.line, finding.column) == place


@pytest.mark.parametrize("names", [("f", "f.calling_conv"), ("f.calling_conv", "f")])
def test_a_name_with_a_dot_does_not_draw_the_caret_of_another(folder, names):
    tables = {"f": "calling_conv = 7", "f.calling_conv": "global_symbol = 3"}
    lines = ["[builds.a]", 'target = "llvm"']
    for name in names:
        lines += [f'[builds.a.functions."{name}"]', tables[name]]
    found = refused(load, folder, "\n".join(lines), "a.toml")
    assert {finding.code: lines[finding.line - 1] for finding in found} == {
        "bad-choice": "calling_conv = 7",
        "wrong-type": "global_symbol = 3",
    }


@pytest.mark.parametrize("written", ['"feature.x.y" = 1', "feature.x.y = 1"])
@pytest.mark.parametrize("path", ["target.feature.x.y", ("target", "feature.x.y")])
def test_a_rule_gives_its_path_as_text_or_as_steps(folder, written, path):
    rule = tvmreg.CheckDef("mine", lambda context: context.error("no", path=path), scope="build")
    (folder / "a.toml").write_text(f'[builds.a.target]\nkind = "llvm"\n{written}')
    (finding,) = refused(registry_with(checks=[rule]).load, folder / "a.toml")
    assert (finding.path, finding.line) == ("builds.a.target.feature.x.y", 3)


def extended(folder, base, child):
    text = json.dumps({"builds": {"base": base, "child": {"extends": "base", **child}}})
    return load(folder, text, "a.json", checks=False)["child"]


ORIN = "nvidia/jetson-orin-nano"


@pytest.mark.parametrize(
    ("base", "child", "merged"),
    [
        ("llvm -mcpu=a -mattr=+x", {"mattr": ["+y"]}, "llvm -mcpu=a -mattr=+y"),
        ("llvm -mcpu=a", "llvm -num-cores=2", "llvm -mcpu=a -num-cores=2"),
        ({"kind": "llvm", "num-cores": 1}, {"num_cores": 2}, "llvm -num-cores=2"),
        ("llvm -mcpu=a", "c", "c"),
        ("cuda -model=x", {"tag": ORIN}, ORIN),
        ({"tag": ORIN, "model": "x"}, ORIN, ORIN),
        (ORIN, {"model": "x"}, {"tag": ORIN, "model": "x"}),
        (ORIN, {"kind": "cuda"}, "cuda"),
        (ORIN, {"host": {"num-cores": 1}}, {"tag": ORIN, "host": {"num-cores": 1}}),
        ("cuda -host='c -mcpu=a'", {"host": {"model": "x"}}, "cuda -host='c -mcpu=a -model=x'"),
        ("cuda -host='c -mcpu=a'", {"host": {"kind": "c"}}, "cuda -host=c"),
        (["cuda", "llvm"], ["c"], "c"),
    ],
)
def test_how_targets_merge(folder, base, child, merged):
    build = extended(folder, {"target": base}, {"target": child})
    assert build == tvmreg.build_config(merged, checks=False)


def test_how_the_other_keys_merge(folder):
    base = {
        "tvm": "0.19",
        "runtime": {"name": "cpp", "system-lib": True},
        "executor": "aot -unpacked-api",
        "functions": {"f": {"global_symbol": "a"}, "F": {"global_symbol": "b"}},
    }
    child = {
        "target": "c",
        "runtime": "crt",
        "executor": {"interface-api": "c"},
        "functions": {"f": {"tir.noalias": True}},
    }
    build = extended(folder, base, child)
    assert (build.tvm, build.runtime.export()) == ("0.19", {"name": "crt"})
    assert set(build.executor.attrs) == {"link-params", "unpacked-api", "interface-api"}
    assert build.export()["functions"] == {
        "F": {"global_symbol": "b"},
        "f": {"global_symbol": "a", "tir.noalias": True},
    }


def test_an_inherited_value_is_placed_where_it_was_written(folder):
    text = """[tags]
low = { kind = "c",  mcpu = "Cortex-M4" }
high = { tag = "low" }
[builds.a]
target = "high"
runtime = { name = "cpp", system-lib = "yes" }
[builds.b]
extends = "a"
target = { model = "x" }
runtime = { name = "cpp" }
"""
    findings = load(folder, text)["b"].findings
    assert [(f.path, f.line, f.column) for f in findings] == [
        ("builds.b.target.mcpu", 2, 22),
        ("builds.b.runtime.system-lib", 6, 27),
    ]


def test_a_long_chain_of_builds(folder):
    builds = {f"b{n}": {"extends": f"b{n + 1}"} for n in range(1500)} | {"b1500": {"target": "c"}}
    assert len(load(folder, json.dumps({"builds": builds}), "a.json")) == 1501


def test_keywords_override_the_file(folder):
    text = 'tvm = "0.27"\nignore = ["unset-triple"]\n[builds.a]\ntvm = "0.26"\ntarget = "cuda"'
    assert [f.code for f in load(folder, text)["a"].findings] == ["unset-cuda-arch"]
    build = load(folder, text, tvm="0.19", ignore=["unset-cuda-arch"], host="c")["a"]
    assert (build.executor.name, build.host.kind.name, build.findings) == ("graph", "c", ())


def test_a_projects_tag_wins_over_a_plugins(folder):
    (folder / "tvmreg.toml").write_text('[tags]\n"a/b" = "c"\n[builds.a]\ntarget = "a/b"')
    assert registry_with(tags=[TagDef("a/b", "cuda")]).load()["a"].target.kind.name == "c"


def test_the_nearest_file_is_found(folder, monkeypatch):
    (folder / "a/b").mkdir(parents=True)
    (folder / "a/pyproject.toml").write_text('[project]\nname = "other"')
    (folder / "pyproject.toml").write_text('[tool.tvmreg.builds.far]\ntarget = "c"')
    monkeypatch.chdir(folder / "a/b")
    assert list(tvmreg.load()) == ["far"]
    (folder / "tvmreg.toml").write_text('[builds.near]\ntarget = "c -model=near"')
    assert run_json("resolve")["model"] == "near"
    with pytest.raises(KeyError, match='Did you mean "near"'):
        tvmreg.load()["naer"]


def test_files_of_targets_load_as_builds(folder):
    assert load(folder, '{"kind": "c"}', "a.json") == {"default": tvmreg.build_config("c")}
    assert list(load(folder, '"c"\n\n"test"', "a.jsonl")) == ["1", "3"]


def test_commands_take_a_build():
    assert run_json("resolve", "-f", EXAMPLE, "--build", "orin")["host"]["num-cores"] == 8
    assert run("resolve", "-f", EXAMPLE).exit_code == 2
    assert '"orin"' in run("explain", "-f", EXAMPLE, "--build", "orn").stderr
    changes = run_json("diff", "pi", "pi-static", "-f", EXAMPLE, "--json")["changes"]
    assert [(change["path"], change["new"]) for change in changes] == [("runtime.system-lib", True)]


def test_validate_reports_all_files_in_each_format(folder):
    (folder / "a,b.json").write_text('{"kind": "c", "100%": 1}')
    (folder / "warns.json").write_text('"cuda"')
    files = ["nosuch.toml", "a,b.json", "warns.json"]
    result = run("validate", *files, "--json")
    findings = json.loads(result.stdout)["findings"]
    assert ([finding["file"] for finding in findings], result.exit_code) == (files, 1)
    assert set(findings[0]) == {
        "code",
        "severity",
        "message",
        "hint",
        "path",
        "repaired",
        "file",
        "line",
        "column",
    }
    annotation = run("validate", "a,b.json", "--format", "github").stdout
    assert annotation.startswith(
        "::error file=a%2Cb.json,line=1,col=15,title=unknown-option::100%25: "
    )
    assert annotation.count("\n") == 1
    assert [run("validate", "warns.json", *more).exit_code for more in ([], ["--strict"])] == [0, 1]
    assert run_json("validate", "-", "--json", input='{"kind": "c"}') == {"findings": []}


def test_the_pre_commit_hook_runs_on_our_files_alone(folder):
    hook = documents.read(str(ROOT / ".pre-commit-hooks.yaml")).data[0]
    names = ["tvmreg.toml", "a/tvmreg.yml", "pyproject.toml", "other.toml", "not-tvmreg.json"]
    assert [name for name in names if re.search(hook["files"], name)] == names[:3]
    (folder / "pyproject.toml").write_text('[project]\nname = "x"')
    arguments = hook["entry"].split()[1:]
    assert run(*arguments, "pyproject.toml", EXAMPLE).exit_code == 0
    assert run(*arguments, BAD / "pyproject.toml").exit_code == 1


def test_the_schema_takes_good_files_and_refuses_bad_ones():
    validator = jsonschema.Draft7Validator(run_json("schema"))
    validator.validate(documents.read(str(EXAMPLE)).data)
    validator.validate({"builds": {n: b.export() for n, b in tvmreg.load(EXAMPLE).items()}})
    for build in (
        {"target": {"kind": "cuda", "arhc": "sm_80"}},
        {"executor": {"name": "vm", "exec-mode": "fast"}},
        {"runtime": "cp"},
        {"functions": {"main": {"calling_conv": 7}}},
        {"workspace_memory_pools": [{"pool_name": "a"}]},
        {"tvm": 0.2},
    ):
        assert not validator.is_valid({"builds": {"a": build}}), build


def test_a_child_overrides_whatever_the_spelling(folder):
    text = """[builds.a]
tvm = "0.19"
target = { kind = "cuda", arch = "sm_80", shared_memory_per_block = 2048 }
runtime = { system-lib = true }
functions.main.tir.noalias = true
[builds.b]
extends = "a"
tvm = "0.27"
target = { kind = "CUDA", max_shared_memory_per_block = 4096, feature.x = 1 }
runtime = "cpp"
functions.main = { "tirx.noalias" = false, relax.force_pure = true }
[builds.c]
extends = "b"
target = { "feature.x" = 2 }
"""
    build = load(folder, text)["c"]
    assert (build.target.attrs["arch"], build.runtime.attrs["system-lib"]) == ("sm_80", True)
    assert (build.target.attrs["max_shared_memory_per_block"], build.target.features.x) == (4096, 2)
    assert build.functions["main"] == {"tirx.noalias": False, "relax.force_pure": True}


def test_a_tag_is_judged_by_its_builds_or_else_alone(folder):
    text = """[tags]
used = "c -host=opencl"
unused = { kind = "c", mcpu = "Cortex-M4" }
[builds.a]
target = "used"
ignore = ["host-not-cpu"]
"""
    load(folder, text)
    assert [f["line"] for f in run_json("validate", "--json")["findings"]] == [3]


def test_one_build_resolves_beside_a_bad_one(folder):
    (folder / "tvmreg.toml").write_text('builds.a.target = "c"\nbuilds.b.target = "cdua"')
    assert run_json("resolve", "--build", "a")["kind"] == "c"
    assert run("resolve", "--build", "b").exit_code == 1


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n"])
def test_an_empty_pyproject_is_another_tools(folder, monkeypatch, text):
    (folder / "tvmreg.toml").write_text('builds.a.target = "c"')
    (folder / "inner").mkdir()
    (folder / "inner/pyproject.toml").write_text(text)
    monkeypatch.chdir("inner")
    assert list(tvmreg.load()) == ["a"]
    assert run("validate", "--skip-foreign", "pyproject.toml").exit_code == 0
    assert "no table [tool.tvmreg]" in run("validate", "pyproject.toml").stdout
