"""Large weights lie in the library's read-only data, where kernels read them in place."""

import os

import pytest

import tvmreg

import models
import rules
from helpers import process

ARM = "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a53"
TARGETS = [models.X86, ARM, "arm/rasp4b", "riscv/sifive-u74", "llvm -mtriple=i686-linux-gnu"]


@pytest.fixture
def table(np):
    return np.random.default_rng(0).normal(size=(3000, 24)).astype("float32")


@pytest.fixture
def mod(tvm, np, folder, table):
    """It looks up rows, as ONNX's importer has it, and multiplies them by a second large weight."""
    relax = tvm.relax
    rows, weights = relax.const(table), relax.const(table[:1000].T.copy())

    def lookup(x):
        return relax.Tuple(
            [relax.op.matmul(relax.op.take(rows, x, 0), weights), relax.op.shape_of(rows)]
        )

    return rules.function_of(lookup, (5,), dtype="int64")


def bytes_for_the_runtime(path):
    symbols = process("readelf", "-W", "--dyn-syms", path).stdout.splitlines()
    return next(int(line.split()[2], 0) for line in symbols if line.endswith("library_bin"))


def test_the_runtime_gets_no_large_weight_to_copy(tvm, np, mod, table, folder, monkeypatch):
    scratch = folder / 'a "b" \\ é\n'
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    path = tvmreg.build_config(models.X86).compile(mod, "a.so").path
    assert bytes_for_the_runtime(path) < 5000
    assert os.path.getsize(path) < table.nbytes * 1.7
    machine = tvm.relax.VirtualMachine(tvm.runtime.load_module(path), tvm.cpu())
    places = np.array([0, 2999, 7, 7, 1500])
    result, shape = machine["main"](tvm.runtime.tensor(places))
    np.testing.assert_allclose(result.numpy(), table[places] @ table[:1000].T, 1e-4, 1e-5)
    assert tuple(shape) == table.shape


@pytest.mark.parametrize("target", TARGETS)
def test_they_are_read_rightly_on_each_architecture(tool, mod, target):
    tool("qemu-arm")
    assert models.loud(models.verified(mod, target)) == []
    assert bytes_for_the_runtime("a.so") < 5000


def test_one_bit_that_no_input_reaches_is_found(mod, table, folder):
    build = tvmreg.build_config(models.X86)
    data = bytearray((folder / build.compile(mod, "a.so").path).read_bytes())
    data[data.rindex(table[2990].tobytes())] ^= 1
    (folder / "a.so").write_bytes(data)
    ((code, message),) = models.loud(build.verify(mod, "a.so"))
    assert (code, "float32[3000, 24] at [2990, 0]" in message) == ("wrong-result", True)


def test_compiled_bytecode_holds_its_weights_itself(mod, table):
    keys = {"executor": {"name": "vm", "exec-mode": "compiled"}}
    assert models.loud(models.verified(mod, models.X86, keys=keys)) == []
    assert bytes_for_the_runtime("a.so") > table.nbytes


def test_a_weight_that_many_layers_share_is_kept_once(tvm, table, folder):
    def recurrent(x):
        for _ in range(12):
            x = tvm.relax.op.tanh(tvm.relax.op.matmul(x, weights))
        return x

    weights = tvm.relax.const(table.reshape(-1)[: 256 * 256].reshape(256, 256))
    path = (
        tvmreg.build_config(models.X86).compile(rules.function_of(recurrent, (4, 256)), "a.so").path
    )
    assert os.path.getsize(path) < 1.5 * 256 * 256 * 4
