"""What the core knows of runtimes and attributes comes from declarations, as a plugin's do."""

import json

import pytest

from tvmreg import AttributeDef, RuntimeDef, signatures

from helpers import npu, refused, registry_with


def rtos_registry():
    rtos = RuntimeDef("rtos", until="0.12", flag_value="r")
    return registry_with(runtimes=[rtos.def_option("stack-kib", int, once_on_target=True)])


def test_a_plugins_old_flag_moves_to_its_runtime():
    build = rtos_registry().build_config("c -runtime=r -stack-kib=8", tvm="0.12")
    assert build.runtime.export() == {"name": "rtos", "stack-kib": 8}


@pytest.mark.parametrize(
    ("flag", "build"),
    [
        ("-runtime=r", '{"tvm": "0.12", "target": ..., "runtime": {"name": "rtos"}}'),
        ("-runtime=c", '{"tvm": "0.19", "target": ..., "runtime": {"name": "crt"}}'),
        ("-link-params", '{"tvm": "0.19", "target": ..., "executor": {"link-params": true}}'),
        ("-system-lib", '{"target": ..., "runtime": {"system-lib": true}}'),
        ("-executor=vm", '{"target": ..., "executor": {"name": "vm"}}'),
    ],
)
def test_the_build_for_an_old_flag_names_a_release_that_has_it(flag, build):
    registry = rtos_registry()
    (error,) = refused(registry.target, f"c {flag}")
    assert error.hint == f"Write a build: {build}"
    followed = registry.build_config(json.loads(build.replace("...", '"c"')))
    assert followed.findings == ()


def test_traits_are_refused_where_they_mean_nothing():
    with pytest.raises(ValueError, match="runtimes and executors"):
        npu().def_option("x", int, once_on_target=True)
    with pytest.raises(ValueError, match="on a function"):
        AttributeDef("abi", str, "module", is_signature=True)


def test_a_plugins_signature_attribute_is_checked_and_not_set(tvm):
    registry = registry_with(attributes=[AttributeDef("abi", str, "function", is_signature=True)])
    x = tvm.relax.Var("x", signatures.parse('Tensor((2,), "float32")').to_tvm())
    builder = tvm.relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(x)

    def applied(signature):
        build = registry.build_config({"target": "c", "functions": {"main": {"abi": signature}}})
        return build.apply(builder.get())

    assert "abi" not in applied('(Tensor((2,), "float32")) -> Object')["main"].attrs
    (error,) = refused(applied, "() -> Object")
    assert (error.code, error.path) == ("signature-mismatch", "functions.main.abi")
