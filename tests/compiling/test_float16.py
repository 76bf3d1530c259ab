"""Linked libraries convert every float16, and round as NumPy does, on CPUs that need helpers."""

import subprocess

import pytest

import tvmreg

COUNT = 2**16
# Calls one kernel of a library. Its words: the library, the symbol, and the bits of both floats.
MAIN = r"""
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct { void *data; int32_t device[2], ndim; uint8_t code, bits; uint16_t lanes;
                 int64_t *shape, *strides; uint64_t offset; } Tensor;
typedef struct { int32_t type, zero; union { int64_t all; void *pointer; }; } Any;
void TVMFFIErrorSetRaisedFromCStrParts(void) { exit(3); }
int main(int count, char **words) {
  static double data[2][65536] __attribute__((aligned(64)));
  void *library = dlopen(words[1], RTLD_NOW);
  if (!library) return fputs(dlerror(), stderr), 2;
  int (*kernel)(void *, Any *, int32_t, Any *) = dlsym(library, words[2]);
  int64_t shape = 65536, stride = 1;
  Tensor tensors[2];
  Any args[2] = {{7}, {7}}, result = {0};
  for (int i = 0; i < 2; i++) {
    tensors[i] = (Tensor){data[i], {1, 0}, 1, 2, atoi(words[3 + i]), 1, &shape, &stride, 0};
    args[i].pointer = &tensors[i];
  }
  if (!fread(data[0], 1, sizeof data[0], stdin) || kernel(0, args, 2, &result)) return 1;
  fwrite(data[1], tensors[1].bits / 8, shape, stdout);
}
"""
CASTS = [(16, 32), (16, 64), (32, 16), (64, 16)]


def casts(tvm):
    def kernel(source, result):
        a = tvm.te.placeholder((COUNT,), f"float{source}")
        b = tvm.te.compute((COUNT,), lambda i: a[i].astype(f"float{result}"))
        name = f"cast_{source}_{result}"
        return name, tvm.te.create_prim_func([a, b]).with_attr("global_symbol", name)

    return tvm.IRModule(dict(kernel(*bits) for bits in CASTS))


def samples(bits):
    """Every float16. Wider floats lie on, just under and just over the ties between those."""
    import numpy as np

    halves = np.arange(COUNT, dtype="uint16").view("float16")
    if bits == 16:
        return [halves]
    wide = halves.astype(f"float{bits}")
    ties = (wide + np.roll(wide, -1)) / 2
    extremes = np.resize(np.array([65519.99, 65520, 1e30, -1e30, 1e-30], wide.dtype), COUNT)
    return [wide, ties, np.nextafter(ties, 0), np.nextafter(ties, ties * 2), extremes]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("target", "linker"),
    [
        ("riscv/sifive-u74", "zig"),
        ("riscv/sifive-u74", "gcc"),
        ("arm/rasp3b", "zig"),
        ("arm/rasp3b", "gcc"),
        ("raspberry-pi/4b-aarch64", "zig"),
        ("llvm -mtriple=armv5te-linux-gnueabi -mfloat-abi=soft", "gcc"),
        ("llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v2", "zig"),
        ("llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3", "zig"),
        ("llvm -mtriple=i686-linux-gnu -mcpu=pentium4", "gcc"),
    ],
)
def test_casts_are_those_of_numpy(tvm, tool, tmp_path, target, linker):
    import numpy as np

    import emulated

    build = tvmreg.build_config({"target": target, "link": {"linker": linker}})
    system, qemu = emulated.system_of(build.host)
    compiler, main = tool(f"{system}-gcc"), tmp_path / "main"
    library = build.compile(casts(tvm), tmp_path / "casts.so").path
    subprocess.run([compiler, "-xc", "-", "-rdynamic", "-o", main], input=MAIN.encode(), check=True)
    libraries = [] if "x86_64" in system else ["-L", f"/usr/{system}"]
    for source, result in CASTS:
        words = [library, f"__tvm_ffi_cast_{source}_{result}", str(source), str(result)]
        command = [tool(qemu[0]), *qemu[1:], *libraries, main, *words]
        for values in samples(source):
            printed = subprocess.check_output(command, input=values.tobytes(), timeout=60)
            got = np.frombuffer(printed, f"float{result}")
            np.testing.assert_array_equal(got, values.astype(got.dtype), f"{source} to {result}")
