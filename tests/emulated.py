"""Running a target's kernels under qemu, and comparing their results with NumPy's."""

import signal
import subprocess
from pathlib import Path

import tvmreg

COUNT = 32

# Calls one kernel through TVM's C ABI, with nothing of TVM's runtime, and prints its results.
MAIN = r"""
#include <stdint.h>
#include <stdio.h>
typedef struct { void *data; int32_t device[2], ndim; uint8_t code, bits; uint16_t lanes;
                 int64_t *shape, *strides; uint64_t offset; } Tensor;
typedef struct { int32_t type, zero; union { int64_t all; void *pointer; }; } Any;
typedef int Kernel(void *, Any *, int32_t, Any *);
Kernel __tvm_ffi_casts, __tvm_ffi_libm, __tvm_ffi_doubles, __tvm_ffi_division, __tvm_ffi_vectors;
void TVMFFIErrorSetRaisedFromCStrParts(const char *kind, const char **parts, int32_t count) {
  for (int i = 0; i < count; i++) fputs(parts[i], stderr);
}
int main(int count, char **words) {
  Kernel *kernels[] = {__tvm_ffi_casts, __tvm_ffi_libm, __tvm_ffi_doubles, __tvm_ffi_division,
                       __tvm_ffi_vectors};
  static float data[2][32] __attribute__((aligned(64)));
  int64_t shape = 32, stride = 1;
  Tensor tensors[2];
  Any args[2] = {{7}, {7}}, result = {0};
  for (int i = 0; i < 2; i++) {
    tensors[i] = (Tensor){data[i], {1, 0}, 1, 2, 32, 1, &shape, &stride, 0};
    args[i].pointer = &tensors[i];
  }
  if (fread(data[0], sizeof data[0], 1, stdin) != 1) return 2;
  if (kernels[words[1][0] - '0'](0, args, 2, &result)) return 1;
  fwrite(data[1], sizeof data[1], 1, stdout);
}
"""


def expected(np, x):
    whole = x.astype("int64")
    return {
        "casts": whole * 3 + 1,
        "libm": np.exp(x / 50) + np.sin(x) + np.floor(x) + 2 ** (x / 64),
        "doubles": np.exp(x.astype("float64") / 50) + whole,
        "division": 100_000_000_000 // (abs(whole) + 1) % 1000,
        "vectors": x * x + 1,
    }


def kernels(tvm):
    te = tvm.te

    def whole(x):
        return x.astype("int64")

    big = tvm.tirx.const(100_000_000_000, "int64")
    formulas = {
        "casts": lambda x: whole(x) * 3 + 1,
        "libm": lambda x: te.exp(x / 50) + te.sin(x) + te.floor(x) + te.power(2.0, x / 64),
        "doubles": lambda x: te.exp(x.astype("float64") / 50) + whole(x).astype("float64"),
        "division": lambda x: big // (te.abs(whole(x)) + 1) % 1000,
        "vectors": lambda x: x * x + 1,
    }

    def kernel(name):
        a = te.placeholder((COUNT,), name="a")
        b = te.compute((COUNT,), lambda i: formulas[name](a[i]).astype("float32"))
        return te.create_prim_func([a, b]).with_attr("global_symbol", name)

    schedule = tvm.s_tir.Schedule(tvm.IRModule({name: kernel(name) for name in formulas}))
    schedule.vectorize(*schedule.get_loops(schedule.get_sblock("compute", "vectors")))
    return schedule.mod


def has_avx512():
    """Whether this machine has all of x86-64-v4, by its own /proc/cpuinfo."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return flags >= {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}


def system_of(target):
    """Debian's name for the system whose C library has the target's ABI, and its qemu command."""
    cpu = target.cpu
    if cpu is None or cpu.triple.system != "linux":
        return None
    family, bits = cpu.architecture[:2]
    if family == "arm":
        system = "arm-linux-gnueabihf" if "eabihf" in cpu.triple.text else "arm-linux-gnueabi"
        return system, ["qemu-arm", "-cpu", "max"]
    if (family, bits) == ("riscv", 64):
        lengths = [n for n in (128, 256, 512, 1024) if f"zvl{n}b" in cpu.features] or [128]
        model = f"max,vlen={lengths[-1]}" if "v" in cpu.features else "rv64"
        return "riscv64-linux-gnu", ["qemu-riscv64", "-cpu", model]
    if "avx512f" in cpu.features and bits == 64 and has_avx512():
        return "x86_64-linux-gnu", []
    return {
        ("aarch64", 64): ("aarch64-linux-gnu", ["qemu-aarch64", "-cpu", "max"]),
        ("x86", 64): ("x86_64-linux-gnu", ["qemu-x86_64", "-cpu", "max"]),
        ("x86", 32): ("i686-linux-gnu", ["qemu-i386", "-cpu", "max"]),
    }.get((family, bits))


def verdicts(tvm, module, target, folder):
    """By kernel: "right", "wrong", or "not-run" if this qemu cannot do one of its instructions.

    Call it in a child process: some targets kill TVM. The program's own code is the system's.
    """
    system, qemu = system_of(target)
    main, code, program = folder / f"{system}.o", folder / "kernels.o", folder / "run"
    tvm.tirx.build(module, target=target.to_tvm()).write_to_file(str(code))
    if not main.exists():
        compile_main = [f"{system}-gcc", "-c", "-xc", "-", "-o", main]
        subprocess.run(compile_main, input=MAIN, text=True, check=True)
    link = [f"{system}-gcc", "-no-pie", "-Wl,--no-warn-mismatch", main, code, "-lm", "-o", program]
    if "riscv" in system:  # The ld of GCC 12 does not know LLVM 22's extensions.
        subprocess.run([f"{system}-objcopy", "-R", ".riscv.attributes", code], capture_output=True)
    subprocess.run(link, check=True)
    libraries = [] if "x86_64" in system else ["-L", f"/usr/{system}"]
    return verdicts_of([*qemu, *libraries, program])


def verdicts_of(command):
    """`command` runs the program that MAIN and the kernels were linked into."""
    import numpy as np  # It comes with TVM, which the core tests do without.

    found, x = {}, np.linspace(-174.0, 68.0, COUNT, dtype="float32")
    for number, (name, right) in enumerate(expected(np, x).items()):
        words = [*command, str(number)]
        result = subprocess.run(words, input=x.tobytes(), capture_output=True, timeout=60)
        if result.returncode == -signal.SIGILL:
            found[name] = "not-run"
        elif result.returncode:
            found[name] = "wrong"
        else:
            got = np.frombuffer(result.stdout, "float32")
            found[name] = "right" if np.allclose(got, right, 1e-4, 1e-4) else "wrong"
    return found


def cpu_tags(registry):
    """One tag for each distinct CPU that Debian has a C library for."""
    found = {}
    for name in registry.tags():
        target = registry.target(name)
        cpu = target.host or target
        if cpu.kind.name == "llvm" and system_of(cpu):
            code = {k: v for k, v in cpu.attrs.items() if k[0] == "m" and k != "model"}
            found.setdefault(tvmreg.target({"kind": "llvm", **code}), name)
    return {name: target for target, name in found.items()}
