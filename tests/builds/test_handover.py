import pytest

import tvmreg
from tvmreg.bridge.reflection.forked import ask_each

from helpers import A100, PI, ROOT, npu, python, refused, registry_with, succeeded, summary


@pytest.fixture
def mod(tvm):
    a = tvm.te.placeholder((4,), name="a")
    kernel = tvm.te.create_prim_func([a, tvm.te.compute((4,), lambda i: a[i] + 1)])
    return tvm.IRModule({name: kernel.with_attr("global_symbol", name) for name in ("f", "g")})


def test_the_example_compiles_and_runs(tvm):
    printed = succeeded(python(ROOT / "docs/example/build.py"))
    assert "run_model gives [-2. -1.  2.  4.]" in printed
    assert 'pi target triple = "aarch64-linux-gnu"' in printed


def test_tvm_kwargs(tvm):
    kwargs = tvmreg.build_config({"target": A100, "runtime": "cpp -system-lib"}).tvm_kwargs()
    target = kwargs.pop("target")
    assert (target.kind.name, target.host.kind.name) == ("cuda", "llvm")
    assert kwargs == {"system_lib": True, "exec_mode": "bytecode"}


def test_tvm_kwargs_refuses_what_relax_cannot_take(tvm):
    assert refused(tvmreg.build_config([A100, "c"]).tvm_kwargs)[0].code == "several-targets"
    assert "export()" in refused(tvmreg.build_config("c", tvm="0.19").tvm_kwargs)[0].hint


def test_apply_sets_attributes_on_a_copy(tvm, mod):
    attrs = {"global_symbol": "run", "target": "llvm", "calling_conv": "default"}
    table = {"target": "llvm", "attrs": {"system_lib_prefix": "p_"}, "functions": {"f": attrs}}
    before = mod.script()
    applied = tvmreg.build_config(table).apply(mod)
    assert (mod.script(), dict(applied.attrs)) == (before, {"system_lib_prefix": "p_"})
    assert isinstance(applied["f"].attrs["target"], tvm.target.Target)
    assert tvmreg.check_module(applied) == []
    assert "__tvm_ffi_run" in tvm.tirx.build(applied, target="llvm").inspect_source()


def test_up_to_0_19_apply_records_the_runtime_and_executor(mod):
    attrs = tvmreg.build_config("c", tvm="0.19").apply(mod).attrs
    assert (attrs["runtime"]["name"], attrs["executor"]["name"]) == ("cpp", "graph")


def test_apply_refuses_missing_functions_and_taken_symbols(mod):
    functions = {"ff": {}, "f": {"global_symbol": "g"}}
    build = tvmreg.build_config({"target": "c", "functions": functions})
    assert [f.path for f in refused(build.apply, mod)] == [
        "functions.ff",
        "functions.f.global_symbol",
    ]
    assert refused(build.apply, mod["f"])[0].code == "wrong-type"


def test_passes_run_first_and_their_faults_are_named(tvm, mod):
    def build(run):
        table = {"target": ["llvm", "npu"], "functions": {"new": {"global_symbol": "added"}}}
        return registry_with(npu().set_attr("RelayToTIR", run)).build_config(table)

    @tvm.transform.module_pass(opt_level=0)
    def add_function(module, _):
        module["new"] = module["f"]
        return module

    assert build(add_function).apply(mod)["new"].attrs["global_symbol"] == "added"
    assert len(mod.functions) == 2
    for broken in (lambda module: None, lambda module: 1 / 0):
        assert "acme" in refused(build(broken).apply, mod)[0].message


@pytest.mark.parametrize(
    ("name", "value", "severity", "code"),
    [
        ("global_symbl", "x", "warning", "unknown-attribute"),
        ("noalias", True, "warning", "unknown-attribute"),
        ("tir.noalias", True, "warning", "ignored-attribute"),
        ("system_lib_prefix", "x", "warning", "misplaced-attribute"),
        ("target", "llvm", "error", "wrong-type"),
        ("target", {"kind": "llvm"}, "error", "wrong-type"),
        ("calling_conv", 7, "error", "wrong-type"),
        ("calling_conv", "default", "error", "wrong-type"),
        ("tirx.noalias", "yes", "error", "wrong-type"),
        ("global_symbol", 3, "error", "wrong-type"),
        ("global_symbol", "f", "error", "repeated-value"),
    ],
)
def test_check_module_on_functions(mod, name, value, severity, code):
    mod["g"] = mod["g"].with_attr(name, value)
    assert summary(tvmreg.check_module(mod)) == [(severity, code, f"functions.g.{name}")]


@pytest.mark.parametrize("name", ["executor", "runtime", "workspace_memory_pools", "Constants"])
def test_check_module_finds_dead_attributes(mod, name):
    findings = tvmreg.check_module(mod.with_attr(name, "x"))
    assert summary(findings) == [("warning", "ignored-attribute", f"attrs.{name}")]


def test_tvms_own_attributes_draw_nothing(tvm, mod):
    target = tvm.target.Target("llvm", host="llvm")
    lower, *_ = tvm.tirx.get_tir_pipeline("default")
    assert tvmreg.check_module(lower(tvm.tirx.transform.BindTarget(target)(mod))) == []


@pytest.mark.parametrize("prefix", ["seven__", "eight___"])
def test_a_prefix_draws_a_warning_where_relax_fails_on_it(tvm, mod, prefix):
    table = {"target": PI, "runtime": "cpp -system-lib", "attrs": {"system_lib_prefix": prefix}}
    build = tvmreg.build_config(table)
    (answer,) = ask_each(
        lambda m: bool(tvm.relax.build(m, **build.tvm_kwargs())), [build.apply(mod)]
    )
    assert bool(answer.error) == bool(build.findings) == (len(prefix) == 7)
