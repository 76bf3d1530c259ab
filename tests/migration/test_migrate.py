import json

import pytest

import tvmreg
from tvmreg.migration.constructors import CONSTRUCTORS

from helpers import errors, migrated, process, python, rows, run, succeeded

OLD = '"llvm -keys=cpu -mcpu=skylake -link-params=0"'
NEW = '{"kind": "llvm", "mcpu": "skylake"}'
HEAD = "import tvm\nfrom tvm.target import Target\n"


@pytest.mark.parametrize(
    "template",
    [
        "Target(@)",
        "tvm.target.Target('cuda', host=@)",
        "é = 'é'; Target(@, @)",
        "from bundle import tvm as t\nt.target.Target(@)",
        "try:\n import tvm as t\nexcept ImportError:\n t = None\nt.target.Target(@)",
        "package = tvm.target\npackage.Target(@)",
    ],
)
def test_a_string_that_stands_in_target_becomes_a_dict(folder, template):
    assert migrated(folder, HEAD + template.replace("@", OLD)) == (
        HEAD + template.replace("@", NEW),
        [],
    )


@pytest.mark.parametrize(
    "template",
    [
        "tvm.build(mod, @)",
        "tvm.build(schedule, [a], @)",
        "tvm.compile(mod, @)",
        "from tvm import meta_schedule as ms\nms.tune_tir(mod, target=@)",
        "def f(target):\n    return Target(target)\nf(target=@); f(@)",
        "def f(target=@):\n    return Target(target)",
        "def f():\n    return @\nTarget(f())",
        "def f(t):\n    return g(t)\ndef g(t):\n    return f(t) or Target(t)\nf(@)",
        "Target(@ if fast else 'llvm')",
        "Target({'kind': 'cuda', 'host': @})",
        "t = @\nprint(t, f'for {t}', 'for %s' % t)\ndef f():\n    return Target(t)",
        "def f():\n    t: str = @\n    return Target(t)\ndef g(t):\n    return t.split()",
        "t = @\nif t == 'cuda' or 'skylake' in t or t is None or not t: pass\nTarget(t)",
        "t = @\nt = Target(t)\nwith t: use(t.kind.name)",
        "import os\nTarget(os.environ.get('TARGET', @))",
        "c = {'target': @, 'name': 'a'}\nopen(c['name']); Target(c['target'])",
        "c = dict(target=@)\ntvm.compile(mod, **c)",
        "c = {'a': {'target': @}}\nfor name, b in c.items(): open(name); Target(b.get('target'))",
        "for name, t in [('a', @), ('b', @)]: open(name); Target(t)",
        "p.add_argument('-t', '--my-target', default=@)\na = p.parse_args()\n"
        "open(a.out); Target(a.my_target)",
        "p.add_argument('--target', default=@, type=Target)",
    ],
)
def test_other_strings_that_reach_tvm_become_json(folder, template):
    assert migrated(folder, HEAD + template.replace("@", OLD)) == (
        HEAD + template.replace("@", f"'{NEW}'"),
        [],
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "import tvm\ntvm.target.rocm()",
            'import tvm\ntvm.target.Target({"kind": "rocm", "model": "unknown"})',
        ),
        (
            "from tvm import target as t\nt.rocm()",
            'from tvm import target as t\nt.Target({"kind": "rocm", "model": "unknown"})',
        ),
        (
            "from tvm.target import cuda as c, codegen\nc('a')",
            'from tvm.target import codegen, Target\nTarget({"kind": "cuda", "model": "a"})',
        ),
        (
            "Target('nvidia/nvidia-a100 -libs=cudnn')",
            "Target({'tag': 'nvidia/nvidia-a100', 'libs': ['cudnn']})",
        ),
        (
            "Target(\"cuda -arch=sm_80 -host='c -keys=cpu'\")",
            'Target({"kind": "cuda", "host": {"kind": "c"}, "arch": "sm_80"})',
        ),
        (
            f"import tvm\ntvm.compile(m, {OLD})",
            f"import tvm\ntvm.compile(m, '{NEW}')",
        ),
        (
            "Target('vulkan -from_device=1 -max_num_threads=256')",
            "Target({'kind': 'vulkan', 'max_num_threads': 256, 'from_device': 1})",
        ),
        (
            "from tvm.target import *\nrocm()",
            'from tvm.target import *\nTarget({"kind": "rocm", "model": "unknown"})',
        ),
        (
            "target = 1\ndef f():\n from tvm import target\n target.rocm('a')",
            "target = 1\ndef f():\n from tvm import target\n"
            ' target.Target({"kind": "rocm", "model": "a"})',
        ),
        (
            f"import tvm\ndef f(target): tvm.driver.compile(m, target)\nf(target={OLD})",
            f"import tvm\ndef f(target): tvm.driver.compile(m, target)\nf(target='{NEW}')",
        ),
        (
            f"def f(): import tvm\nrelax.vm_build.build(m, target={OLD})",
            f"def f(): import tvm\nrelax.vm_build.build(m, target='{NEW}')",
        ),
        (
            f"from tvm import relax\nrelax.build(m, {OLD})",
            f"from tvm import relax\nrelax.build(m, '{NEW}')",
        ),
    ],
)
def test_further_rewrites(folder, old, new):
    assert migrated(folder, old) == (new, [])


@pytest.mark.parametrize(
    "source",
    [
        'Target("llvm"); Target("nvidia/nvidia-a100"); Target(\'{"kind": "c"}\')',
        'Thread(target="worker -x"); copy(target="test -r"); tvm.cuda(0); torch.cuda()',
        f"def f():\n    {OLD}\n    # Target({OLD})",
        "def cuda(): pass\ncuda()",
        'test_target = "cpu"\nif test_target != "cpu": Target(test_target)',
        'Target("hip"); Target(f"nvidia/{name}"); Target(f\'{{"kind": "c", "mcpu": "{cpu}"}}\')',
        'flags = ["-O2", "-mcpu=cortex-a72"]; flags += ["-mcpu=" + cpu]',
        'p.add_argument("--target", help="such as llvm -mcpu=skylake")',
        'print("llvm " + version)',
        'x = ""; " ".join(x); print("\\n", f"{a} {b}", ",", ", ")',
        'run("c -o main"); run("cuda -v"); tvm.build(mod, "llvm", "default")',
    ],
)
def test_other_code_is_left_alone(folder, source):
    assert migrated(folder, HEAD + source) == (HEAD + source, [])


@pytest.mark.parametrize(
    "source",
    [
        'Target(f"llvm -mattr={features}")',
        'Target(f"llvm -mcpu=skylake{more}")',
        'Target(f"llvm -mcpu={cpu!r}")',
        'Target(f"llvm -mcpu={cpu} {more}")',
        'Target(f"llvm -mcpu={a} -mcpu={b}")',
        'Target(f"{kind} -mcpu={cpu}")',
        'Target("llvm " + options)',
        'more = " -mcpu=skylake"\nTarget("llvm" + more)',
        'more = " -mcpu=skylake"\nTarget(f"{kind}{more}")',
        'more = " -mcpu=skylake"\nt = "llvm"\nt += more\nTarget(t)',
        'Target(" ".join(["llvm", "-mcpu=skylake"]))',
        'words = ["llvm", f"-mcpu={cpu}"]; Target(" ".join(words))',
        'Target(f"{kind} {options}")',
        'Target(kind + " " + options)',
        'tvm.compile(mod, "%s %s" % (kind, options))',
        'target = "{} {}".format(kind, options); tvm.compile(mod, target)',
        'def f(target): target += " -mattr=+neon"',
        'self.target += " -mattr=+neon"',
        "os.system(\"tvmc compile --target 'llvm -mcpu=skylake' model.onnx\")",
        'run(["tvmc", "--target=cmsis-nn,c"])',
        'Target(base + " -mcpu=skylake")',
        'Target("c -runtime=c --system-lib")',
        'Target("llvm -mcpuu=skylake")',
        'Target("stackvm")',
        'tvm.build(mod, target="stackvm")',
        'tvm.build(mod, target="my_npu -x=1")',
        't = "llvm"; t += " -mcpu=skylake"; Target(t)',
        'Target("%s -mcpu=%s" % (kind, cpu))',
        'Target("{} -mcpu={}".format(kind, cpu))',
        't = base + " -mcpu=" + cpu; Target(t); log(t)',
        f'"tvmc --target {{target}}".format(target={OLD})',
        f"dict(target={OLD})",
        f"g(target={OLD})\ndef g(target): return target.split()",
        "cuda()\ntry: from tvm.target import cuda\nexcept ImportError: cuda = None",
        "cuda()\nfrom tvm.target import cuda\nfrom mine import Target",
        'tune(target="cmsis-nn, c")',
        f"t = {OLD}; Target(t); tvm.device(t.split()[0])",
        f"t = {OLD}; t += more; Target(t)",
        f"targets = [{OLD}]",
        "tvm.target.arm_cpu(model)",
        "tvm.target.cuda(options=options)",
        "tvm.target.cuda(*arguments)",
        "from tvm.target import cuda\nfrom mine import Target",
        "f'{tvm.target.cuda()}'",
        f"tune(target={OLD})",
        f"tvm.testing.device_enabled(target={OLD})",
        f"t = {OLD}; Target(t); open(f'{{t}}.log')",
        f"t = {OLD}; Target(t); print(t, file=script)",
        f"t = {OLD}; Target(t); t.startswith('llvm')",
        f"t = {OLD}; Target(t); '-mcpu=skylake' in t",
        f"t = {OLD}; Target(t); 'kind' in t",
        f"t = {OLD}; Target(t); t == other",
        f"t = {OLD}; Target(t); timings[t]",
        f"t = {OLD}; Target(t); '{{t}}'.format(**globals())",
        f"t = {OLD}; Target(t); u = t; v = u; v.split()",
        f"t = {OLD}; Target(t); self.t = t",
        f"t = {OLD}; Target(t)\ndef f(t=t): return t.split()",
        f"t = {OLD}; Target(t)\nclass C: t = t.split()",
        f"t = {OLD}; Target(t)\ndef f():\n global t\n t += more",
        f"t = {OLD}; Target(t); t = 'cpu'; tvm.device(t)",
        f"f({OLD})\n@mine\ndef f(t): Target(t)",
        f"f(*more, {OLD})\ndef f(a, t): Target(t)",
        f"c = {{'target': {OLD}}}; Target(c['target']); json.dump(c, file)",
        f"c = {{'target': {OLD}}}; Target(c['target']); c[key].split()",
        f"p.add_argument('--t', default={OLD}); a = p.parse_args(); Target(a.t); main(a)",
        f"p.add_argument('--t', default={OLD}, choices=all); Target(p.parse_args().t)",
        f"from mylib import Target as T; T({OLD})",
        f"from mylib import Target; Target({OLD})",
        f"from mylib import *; relax.build(mod, {OLD})",
        "make = tvm.target.cuda",
        "tvm.target.arm_cpu('rasp3b', '-mattr=+vfp4')",
        "tvm.target.stm32('nosuch')",
        'Target("llvm"  # why\n " -mcpu=skylake")',
    ],
)
@pytest.mark.slow
def test_what_is_uncertain_is_reported_and_kept(folder, source):
    assert migrated(folder, HEAD + source) == (HEAD + source, [3])


def test_a_joined_target_is_reported_in_a_file_that_never_says_target(folder):
    source = 'import tvm\ntvm.compile(mod, f"{kind} {options}")'
    assert migrated(folder, source) == (source, [2])


def test_of_several_uses_the_first_is_named(folder):
    uses = "".join(f"use{number}(t)\n" for number in range(50))
    (folder / "a.py").write_text(f"{HEAD}t = {OLD}\n{uses}Target(t)\n")
    assert '"use0(t)"' in run("migrate", "a.py").stderr


def test_a_value_that_brings_more_options_is_reported_with_its_f_string(folder):
    source = 'cpu = "skylake -mattr=+avx2"\nTarget(f"llvm -mcpu={cpu}")'
    assert migrated(folder, source) == (source, [1, 2])


def test_a_constructor_that_is_still_called_keeps_its_import(folder):
    new, left = migrated(folder, "from tvm.target import cuda\ncuda()\ncuda(options=more)\n")
    assert (new.splitlines()[0], left) == ("from tvm.target import cuda, Target", [3])


@pytest.mark.parametrize(
    ("head", "encoding", "end"),
    [
        ("# coding: latin-1", "latin-1", "\n"),
        ("", "utf-8-sig", "\r\n"),
        ("#\f\u2028", "utf-8", "\r"),
    ],
)
def test_all_other_bytes_stay(folder, head, encoding, end):
    def source(target):
        return end.join([head, "if 1:  ", f"\tcafé = Target( {target} )  # é"]).encode(encoding)

    assert migrated(folder, source(OLD)) == (source(NEW), [])


def test_shell_scripts_and_broken_files_are_reported(folder):
    assert migrated(folder, f"# {OLD}\ntvmc --target={OLD}\n", "a.sh")[1] == [2]
    assert NEW in run("migrate", "a.sh").stderr
    assert migrated(folder, f"print 'old'\nTarget({OLD})\n")[1] == [2]


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("""python -c "import tvm; Target('llvm -mcpu=skylake')" """, [1]),
        ('tvmc --target "llvm $OPTIONS"', [1]),
        (r"tvmc --target=llvm\ -mcpu=skylake", [1]),
        ('tvmc --target "llvm \\\n -mcpu=skylake"', [1]),
        ("python <<E\ntvm.target.cuda()\nE", [2]),
        (r'"source": ["Target(\"llvm -mcpu=skylake\")"]', [1]),
        ("tvmc compile --target=cmsis-nn,c model.tflite", [1]),
        ("tvmc compile --target ethos-u,cmsis-nn,c \\", [1]),
        ("set(TVM_TARGET cmsis-nn,c)", [1]),
        ("target: llvm -mcpu=skylake", [1]),
        ('TARGETS="llvm;cuda -libs=cudnn"', [1]),
        ('tvmreg resolve "llvm -mcpu=skylake"', []),
        ("gcc -x c -march=native a.c -mcpu=x; make --target=all,docs", []),
        ('echo ""; tvmc --target llvm -o out; tvmc --target "llvm" -o out', []),
    ],
)
def test_targets_in_other_text_are_found(folder, line, left):
    assert migrated(folder, line, "a.sh")[1] == left


def test_a_host_inside_json_is_converted(folder):
    old = json.dumps({"kind": "c", "host": "c -keys=cpu"})
    assert migrated(folder, f"Target('{old}')") == (
        "Target({'kind': 'c', 'host': {'kind': 'c'}})",
        [],
    )


@pytest.mark.parametrize(
    ("use", "said"),
    [
        ("tune(target=t)", 'is passed to unknown code: "tune(target=t)"'),
        ("t.split()", 'is used as text: "t.split"'),
        ("open(t + suffix)", 'is used as text: "t + suffix"'),
    ],
)
def test_a_report_names_the_use_that_stands_in_the_way(folder, use, said):
    (folder / "a.py").write_text(f"t = {OLD}\nTarget(t)\n{use}")
    assert said in run("migrate", "a.py").stderr


@pytest.mark.parametrize(
    ("other", "left"),
    [
        ("from a import TARGET", [1]),
        ("from .a import (\n    other,\n    TARGET as T,\n)", [1]),
        ("from package.a import *", [1]),
        ("import a as b\nb.TARGET.split()", [1]),
        ("from package import a\na.TARGET.split()", [1]),
        ("from a import other\nTARGET = 1", []),
        ("from c import TARGET", []),
    ],
)
def test_a_variable_that_another_file_imports_is_reported(folder, other, left):
    (folder / "a.py").write_text(f"TARGET = {OLD}\nTarget(TARGET)")
    (folder / "b.py").write_text(other)
    printed = json.loads(run("migrate", ".", "--json").stdout)
    assert ([f["line"] for f in printed["findings"]], bool(printed["diffs"])) == (left, not left)


@pytest.mark.parametrize("gap", range(9))
def test_the_diff_applies_however_far_apart_the_changes_are(folder, gap):
    source = ("pass\n" * gap).join([f"Target({OLD})\n", 'Target("llvm"\n " -mcpu=skylake")\n'] * 2)
    (folder / "a.py").write_text(source)
    succeeded(process("git", "apply", "-p0", input=run("migrate", "a.py").stdout))
    assert (folder / "a.py").read_text() == migrated(folder, source, "b.py")[0] != source


def test_a_line_whose_spacing_libcst_loses_is_not_damaged(folder):
    source = f"try: pass\nexcept  OSError  : Target({OLD})\n"
    assert migrated(folder, source) in [(source, [2]), (source.replace(OLD, NEW), [])]


def test_without_write_it_prints_a_diff_and_skips_what_git_ignores(folder):
    for name in ("a.py", "build/b.py", "src/c.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"Target({OLD})")
    (folder / ".gitignore").write_text("build/\n")
    succeeded(process("git", "init"))
    result = run("migrate", ".")
    assert (result.exit_code, (folder / "a.py").read_text()) == (1, f"Target({OLD})")
    succeeded(process("git", "apply", "-p0", input=result.stdout))
    assert [NEW in (folder / n).read_text() for n in ("a.py", "build/b.py", "src/c.py")] == [
        True,
        False,
        True,
    ]
    assert run("migrate", ".").exit_code == 0


def test_what_the_rules_would_repair_is_a_warning(folder):
    (folder / "a.py").write_text("import tvm\ntvm.target.arm_cpu('rasp4b')")
    result = run("migrate", "a.py", "--write")
    assert (result.exit_code, "a.py:2:1: warning[float-abi]" in result.stderr) == (0, True)


CALLS = [
    (call["call"], row["input"])
    for row in rows("strings-0.19.jsonl")
    for call in row.get("constructors", ())
    if call["release"] != "0.8"
]


@pytest.mark.parametrize(("call", "recorded"), CALLS, ids=[call for call, _ in CALLS])
def test_constructors_give_what_tvms_gave(call, recorded):
    ours = eval(call, dict(CONSTRUCTORS))
    if errors(tvmreg.check(recorded, checks=False)):
        assert errors(tvmreg.check(ours, checks=False))
    else:
        assert tvmreg.target(ours, checks=False) == tvmreg.target(recorded, checks=False)


SCRIPT = """
import numpy as np
import tvm
from tvm import relax
from tvm.script import relax as R
from tvm.target import arm_cpu

@R.function
def main(x: R.Tensor((2,), "float32")):
    return R.add(x, x)

target = "llvm -opt-level=2"
vm = relax.VirtualMachine(relax.build(tvm.IRModule({"main": main}), target=target), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(np.ones(2, "float32"))).numpy(), arm_cpu("rk3399").keys[0])
"""


def test_a_script_that_fails_on_real_tvm_runs_after_migrating(tvm, folder):
    (folder / "a.py").write_text(SCRIPT)
    assert python("a.py").returncode == 1
    assert migrated(folder, SCRIPT)[1] == []
    assert succeeded(python("a.py")) == "[2. 2.] arm_cpu\n"


def test_a_format_method_that_is_a_parameters_default_is_reported(folder):
    source = 'def f(make="llvm -mcpu={}".format):\n    pass\n'
    assert migrated(folder, source) == (source, [1])


def test_a_hexagon_switch_that_is_no_bool_is_left_alone(folder):
    source = 'import tvm\ntvm.target.hexagon("v68", use_qfloat=None)\n'
    assert migrated(folder, source) == (source, [2])
