import json

import pytest

import tvmreg
from tvmreg.migration.constructors import CONSTRUCTORS

from helpers import errors, process, python, rows, run, succeeded

OLD = '"llvm -keys=cpu -mcpu=skylake -link-params=0"'
NEW = '{"kind": "llvm", "mcpu": "skylake"}'
HEAD = "import tvm\nfrom tvm.target import Target\n"


def migrated(folder, source, name="a.py"):
    """The new source, and the lines of what is left to do."""
    path = folder / name
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    result = run("migrate", name, "--write", "--json")
    left = [f["line"] for f in json.loads(result.stdout)["findings"] if f["severity"] == "error"]
    after = path.read_bytes()
    assert result.exit_code == bool(left)
    assert (run("migrate", name, "--write").stdout, path.read_bytes()) == ("", after)
    return after if isinstance(source, bytes) else after.decode(), left


@pytest.mark.parametrize(
    "template",
    [
        "Target(@)",
        "tvm.target.Target('cuda', host=@)",
        "é = 'é'; Target(@, @)",
        "tune(mod, target=@)",
        "tvm.build(mod, @)",
        "tvm.build(schedule, [a], @)",
        "def f(target):\n    return Target(target)\nf(target=@)",
        "Target(@ if fast else 'llvm')",
        "t = @\nprint(t)\ndef f():\n    return Target(t)",
        "def f():\n    t: str = @\n    return tune(target=t)\ndef g(t):\n    return t.split()",
    ],
)
def test_strings_become_dicts(folder, template):
    assert migrated(folder, HEAD + template.replace("@", OLD)) == (
        HEAD + template.replace("@", NEW),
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
            f"import tvm\ntvm.compile(m, tvm.target.Target({NEW}))",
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
            "import tvm\ndef f(target): tvm.driver.compile(m, target)\n"
            f"f(target=tvm.target.Target({NEW}))",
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
        'Target(f"llvm -mcpu={cpu}")',
        'Target("llvm -mcpu=" + cpu)',
        'Target(base + " -mcpu=skylake")',
        'Target("llvm -mcpu=%s" % cpu)',
        'Target("llvm -mcpu={}".format(cpu))',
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
        "tvm.target.cuda(arch=arch)",
        "make = tvm.target.cuda",
        "tvm.target.arm_cpu('rasp3b', '-mattr=+vfp4')",
        "tvm.target.stm32('nosuch')",
        'Target("llvm"  # why\n " -mcpu=skylake")',
    ],
)
def test_what_is_uncertain_is_reported_and_kept(folder, source):
    assert migrated(folder, HEAD + source) == (HEAD + source, [3])


def test_a_constructor_that_is_still_called_keeps_its_import(folder):
    new, left = migrated(folder, "from tvm.target import cuda\ncuda()\ncuda(model)\n")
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


def test_a_dict_for_an_unknown_function_is_a_warning(folder):
    (folder / "a.py").write_text(f"tune(target={OLD})")
    result = run("migrate", "a.py", "--write")
    assert (result.exit_code, "tune now gets a dict" in result.stderr) == (0, True)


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
