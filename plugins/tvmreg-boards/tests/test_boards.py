import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
import tvmreg_boards

import tvmreg
from tvmreg.testing import check_plugin

registry = tvmreg.Registry(plugins=[tvmreg_boards])
TAGS = json.loads(files(tvmreg_boards).joinpath("tags.json").read_bytes())
CPUS = [name for name, tag in TAGS.items() if tag["spec"]["kind"] == "llvm"]
GPUS = [name for name in TAGS if name not in CPUS]

# These name a platform, which fixes no number of cores.
PLATFORMS = {"apple/ios", "apple/ios-simulator", "android/arm64-v8a", "android/armeabi-v7a"}
CARDS = re.compile(r"amd/.*|vulkan/.*|nvidia/(l4|l40s|h200|b200|rtx-.*)")
LIMITS = {"max_threads_per_block", "max_shared_memory_per_block"}
TUNING = {
    "llvm": {"num-cores"},
    "cuda": {*LIMITS, "arch", "registers_per_block"},
    "rocm": {*LIMITS, "mcpu", "thread_warp_size"},
    "metal": {*LIMITS, "thread_warp_size"},
    "opencl": LIMITS,
    "vulkan": LIMITS,
    "webgpu": {"max_num_threads", "max_shared_memory_per_block"},
}

# LLVM complains on the process's own stderr, and ends the process for some mistakes.
COMPILE = """
import json, sys, tvm

a = tvm.te.placeholder((64,), name="a")
b = tvm.te.compute((64,), lambda i: tvm.te.exp(a[i]) * 3, name="b")
for name, config in json.load(sys.stdin).items():
    print("compiling", name, file=sys.stderr, flush=True)
    kernel = tvm.tirx.build(tvm.te.create_prim_func([a, b]), target=tvm.target.Target(config))
    assert "main" in kernel.inspect_source("asm")
"""
COMPLAINT = re.compile("not a recognized|not valid")


@pytest.fixture
def tvm():
    load = importlib.import_module if os.environ.get("CI") else pytest.importorskip
    return load("tvm")


def stderr_of_compiling(configs):
    command = [sys.executable, "-c", COMPILE]
    child = subprocess.run(command, input=json.dumps(configs), capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return child.stderr


def test_the_declarations_are_sound():
    check_plugin(tvmreg_boards)


def test_every_tag_shows_its_sources():
    docs = {tag.name: tag.doc for tag in tvmreg_boards.tvmreg_tags()}
    assert len(docs) >= 40
    for name, tag in TAGS.items():
        assert tag["source"], name
        assert all(url.startswith("https://") and url in docs[name] for url in tag["source"]), name
        assert docs[name].startswith(tag["doc"])


@pytest.mark.parametrize("name", TAGS)
def test_a_tag_needs_no_warning_and_no_repair(name):
    assert [f for f in registry.check(name) if f.severity != "note" or f.repaired] == []


@pytest.mark.parametrize("name", TAGS)
def test_a_tag_sets_what_tuning_needs(name):
    spec = TAGS[name]["spec"]  # Not the resolved target, in which a default would pass for a fact.
    assert TUNING[spec["kind"]] - set(spec) == ({"num-cores"} if name in PLATFORMS else set())


@pytest.mark.parametrize("name", CPUS)
def test_a_cpu_has_a_triple_and_no_host(name):
    assert "mtriple" in TAGS[name]["spec"]
    assert registry.target(name).host is None


@pytest.mark.parametrize("name", GPUS)
def test_a_gpu_has_a_host_unless_it_is_a_card(name):
    host = registry.target(name).host
    if CARDS.fullmatch(name):
        assert host is None
    else:
        assert {"mtriple", "mcpu", "num-cores"} <= set(host.attrs)


def test_limits_that_are_easily_wrong():
    for attrs in (registry.target(name).attrs for name in GPUS):
        if "arch" in attrs:
            assert attrs["max_shared_memory_per_block"] == 49152
        elif "mcpu" in attrs:
            assert attrs["thread_warp_size"] == (32 if attrs["mcpu"].startswith("gfx1") else 64)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("nvidia/h200", "l2_cache_size_bytes", 60 * 2**20),
        ("amd/rx-6800", "mcpu", "gfx1030"),
        ("amd/rx-6700-xt", "mcpu", "gfx1031"),
        ("amd/rx-6600", "mcpu", "gfx1032"),
        ("vulkan/desktop-2024", "supports_float16", None),
        ("vulkan/roadmap-2024", "supports_float16", True),
    ],
)
def test_figures(name, option, value):
    assert registry.target(name).attrs.get(option) == value


@pytest.mark.parametrize(
    ("name", "feature", "present"),
    [
        ("qcom/snapdragon-8-gen-2", "has_sve", False),
        ("qcom/snapdragon-8-gen-3", "has_sve", False),
        ("qcom/snapdragon-8-gen-3", "has_matmul_i8", True),
        ("aws/graviton3", "has_sve", True),
        ("raspberry-pi/5", "has_dotprod", True),
        ("apple/m1", "is_aarch64", True),
        ("android/armeabi-v7a", "has_asimd", True),
        ("android/armeabi-v7a", "is_aarch64", False),
    ],
)
def test_features(name, feature, present):
    assert getattr(registry.target(name).features, feature) is present


@pytest.mark.parametrize("name", TAGS)
def test_tvm_takes_a_tag_unchanged(tvm, name):
    target = registry.target(name)
    assert json.loads(str(target.to_tvm())) == target.export()


@pytest.mark.usefixtures("tvm")
def test_every_cpu_and_host_compiles_without_complaint():
    cpus = {name: registry.target(name) for name in CPUS}
    hosts = {name: host for name in GPUS if (host := registry.target(name).host)}
    stderr = stderr_of_compiling({name: cpu.export() for name, cpu in (cpus | hosts).items()})
    assert not COMPLAINT.search(stderr), stderr


@pytest.mark.usefixtures("tvm")
@pytest.mark.parametrize("slip", [{"mcpu": "cortex-a67"}, {"mattr": ["-aez"]}])
def test_a_wrong_name_would_draw_a_complaint(slip):
    config = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", **slip}
    assert COMPLAINT.search(stderr_of_compiling({"slip": config}))


# The SRAM and the flash in KiB, and what runs the library.
MICROCONTROLLERS = {
    "raspberry-pi/pico": (264, 2048, "qemu-system-arm"),
    "raspberry-pi/pico-2": (520, 4096, "qemu-system-arm"),
    "raspberry-pi/pico-2-riscv": (520, 4096, "qemu-riscv32"),
    "st/nucleo-f446re": (128, 512, "qemu-system-arm"),
}


def layer(tvm, rows, columns):
    """softmax(x @ weights), for 16 inputs in each of the rows."""
    import numpy as np
    from tvm import relax

    weights = np.random.default_rng(0).normal(size=(16, columns)).astype("float32")
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((rows, 16), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            y = builder.emit_output(relax.op.nn.softmax(relax.op.matmul(x, relax.const(weights))))
        builder.emit_func_output(y)
    return builder.get()


@pytest.mark.parametrize("name", [name for name, tag in TAGS.items() if "build" in tag])
def test_a_microcontroller_needs_only_its_tag(tvm, name, tmp_path):
    *sizes, qemu = MICROCONTROLLERS[name]
    build, mod = registry.build_config(name), layer(tvm, 2, 8)
    pools = (*build.workspace_memory_pools, *build.constant_memory_pools)
    assert (build.findings, [pool.size_hint_bytes / 1024 for pool in pools]) == ((), sizes)
    artifact = build.compile(mod, tmp_path / "model.a")
    assert "MODEL_SRAM_BYTES" in (tmp_path / "model.h").read_text()
    if not shutil.which(qemu) and not os.environ.get("CI"):
        pytest.skip(f"needs {qemu}")
    assert [f for f in build.verify(mod, artifact) if f.severity != "note"] == []


@pytest.mark.parametrize(
    ("shape", "pool", "has"), [((8192, 8), "sram", 128 * 1024), ((1, 9000), "flash", 512 * 1024)]
)
def test_a_model_that_is_too_large_is_refused_with_its_bytes(tvm, tmp_path, shape, pool, has):
    with pytest.raises(tvmreg.ConfigError, match="pool-too-small") as caught:
        registry.build_config("st/nucleo-f446re").compile(layer(tvm, *shape), tmp_path / "model.a")
    said = re.search(rf'needs (\d+) bytes .* "{pool}" has {has}', str(caught.value))
    assert int(said[1]) > has
