import json
import os
import re
from pathlib import Path

import pytest

import tvmreg
from tvmreg.builtin import programs
from tvmreg.builtin.amd import detector as amd
from tvmreg.builtin.nvidia import detector as nvidia
from tvmreg.builtin.opencl import detector as opencl
from tvmreg.builtin.vulkan import detector as vulkan

from helpers import process, refused, run, run_json, succeeded, summary

TWO_GPUS = "echo 'NVIDIA H100 80GB HBM3, 9.0'; echo 'Quadro RTX 4000, with a comma, 7.5'"
ROCMINFO = "echo '  Name:   AMD EPYC'; echo '  Name:   gfx1100  '; echo '  Name:  amdgcn--gfx1100'"
DETECTORS = {"cuda": nvidia, "rocm": amd, "vulkan": vulkan, "opencl": opencl}
LIBRARIES = {kind: detector.LIBRARIES for kind, detector in DETECTORS.items()}


@pytest.fixture(autouse=True)
def without_drivers(monkeypatch):
    """Hides this machine's own drivers. `use` brings one back."""
    for detector in DETECTORS.values():
        monkeypatch.setattr(detector, "LIBRARIES", ("libabsent.so",))
    for variable in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def use(monkeypatch):
    return lambda kind: monkeypatch.setattr(DETECTORS[kind], "LIBRARIES", LIBRARIES[kind])


@pytest.fixture
def stand_in(tool, use, tmp_path, monkeypatch):
    """Compiles a file of drivers/ into the library of a kind."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    def install(kind, *flags):
        source = Path(__file__).with_name("drivers") / f"{kind.replace('rocm', 'hip')}.c"
        library = tmp_path / LIBRARIES[kind][0]
        succeeded(process(tool("gcc"), "-shared", "-fPIC", *flags, source, "-o", library))
        use(kind)

    return install


def devices(kind):
    """What a detector finds, each of which must resolve as it is."""
    (detector,) = DETECTORS[kind].tvmreg_detectors()
    found = detector.detect()
    for device in found:
        options = {key: value for key, value in device.items() if not key.startswith("fact.")}
        assert [f for f in tvmreg.check({"kind": kind, **options}) if f.severity != "note"] == []
    return found


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Puts shell scripts on an otherwise empty PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


def test_detect_finds_the_cpu_and_the_gpus(fake):
    fake("nvidia-smi", TWO_GPUS)
    fake("rocminfo", ROCMINFO)
    cpu, *gpus = run_json("detect", "--json")
    assert 1 <= cpu["num-cores"] <= len(os.sched_getaffinity(0))
    assert [gpu.get("arch") or gpu["mcpu"] for gpu in gpus] == ["sm_90a", "sm_75", "gfx1100"]
    assert (gpus[2]["thread_warp_size"], gpus[2]["max_threads_per_block"]) == (32, 1024)
    printed = run("detect").stdout.splitlines()
    assert [tvmreg.target(line).export() for line in printed] == [cpu, *gpus]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "not installed"),
        ("/bin/sleep 60 & /bin/sleep 60", "did not answer"),
        ("printf 'Segfault \\033[2J\\377'", "Segfault"),
        ("echo 'no driver'; exit 9", "no driver"),
    ],
)
@pytest.mark.parametrize(("tool", "kind"), [("nvidia-smi", "cuda"), ("rocminfo", "rocm")])
def test_a_bad_tool_gives_a_clear_message(fake, monkeypatch, tool, kind, script, said):
    monkeypatch.setattr(programs, "TIMEOUT_SECONDS", 0.2 if said == "did not answer" else 30)
    if script:
        fake(tool, script)
    result = run("detect")
    assert (result.exit_code, result.stdout.count("\n"), "\x1b" in result.stderr) == (0, 1, False)
    (error,) = tvmreg.check({"kind": kind, "from_device": 0})
    assert (error.path, said in error.message, error.message in result.stderr) == (
        "from_device",
        True,
        True,
    )


def test_from_device_fills_what_is_unset(fake, monkeypatch):
    fake("nvidia-smi", TWO_GPUS)
    attrs = tvmreg.target("cuda -from_device=1 -max_threads_per_block=64").attrs
    assert (attrs["arch"], attrs["max_threads_per_block"]) == ("sm_75", 64)
    assert "has 2 cuda devices" in refused(tvmreg.target, "cuda -from_device=2")[0].message
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert tvmreg.target("cuda -from_device=0").attrs["arch"] == "sm_75"


def test_nothing_looks_at_the_machine_unasked(fake, tmp_path):
    fake("nvidia-smi", f"echo > {tmp_path}/ran")
    tvmreg.target("cuda", complete=True)
    tvmreg.target("cuda -from_device=0", checks=False)
    assert not (tmp_path / "ran").exists()


def install_smi(fake, *gpus):
    """Each GPU is a name, a compute capability and a UUID."""
    short = "; ".join(f"echo '{gpu.rpartition(',')[0]}'" for gpu in gpus)
    full = "; ".join(f"echo '{gpu}'" for gpu in gpus)
    fake("nvidia-smi", f'case "$1" in *,uuid) {full};; *) {short};; esac')


@pytest.mark.parametrize(
    ("order", "visible", "names", "is_guess"),
    [
        (None, None, "H100 L4 T4", True),
        ("FASTEST_FIRST", "2,0", "T4 H100", True),
        ("PCI_BUS_ID", None, "T4 H100 L4", False),
        ("PCI_BUS_ID", "2, 0,-1,1", "L4 T4", False),
        ("PCI_BUS_ID", "1,GPU-b,3,0", "H100 L4", False),
        (None, "GPU-b0,GPU-a1", "L4 T4", False),
        (None, "GPU-a2,GPU-a", "H100", False),
        (None, "", "", False),
        (None, "none", "", False),
    ],
)
def test_the_order_through_nvidia_smi(fake, monkeypatch, order, visible, names, is_guess):
    install_smi(fake, "T4, 7.5, GPU-a1", "H100, 9.0, GPU-a2", "L4, 8.9, GPU-b0")
    for variable, value in {"CUDA_DEVICE_ORDER": order, "CUDA_VISIBLE_DEVICES": visible}.items():
        if value is not None:
            monkeypatch.setenv(variable, value)
    assert [gpu["fact.name"] for gpu in devices("cuda")] == names.split()
    assert ("PCI_BUS_ID" in run("detect").stderr) == is_guess
    if names:
        (finding,) = tvmreg.target("cuda -from_device=0").findings
        assert finding.severity == ("warning" if is_guess else "note")


def test_like_gpus_leave_no_doubt(fake, monkeypatch):
    install_smi(fake, "A100, 8.0, GPU-a", "A100, 8.0, GPU-b")
    assert ["fact.doubt" in gpu for gpu in devices("cuda")] == [False, False]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-c7")
    assert [gpu["arch"] for gpu in devices("cuda")] == ["sm_80"]


@pytest.mark.parametrize(("visible", "said"), [("MIG-c7", "MIG instance"), ("GPU-a", "UUID")])
def test_a_name_that_nvidia_smi_cannot_place_is_refused(fake, monkeypatch, visible, said):
    fake("nvidia-smi", TWO_GPUS)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert said in refused(tvmreg.target, "cuda -from_device=0")[0].message


AGENTS = """
  Name:                    AMD EPYC 7A53
  Uuid:                    CPU-XX
  Marketing Name:          AMD EPYC 7A53
  Name:                    gfx90a
  Uuid:                    GPU-a1
  Marketing Name:          MI210
      Name:                    amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-
  Name:                    gfx1030
  Uuid:                    GPU-b2
  Marketing Name:
  Vendor Name:             AMD
      Name:                    amdgcn-amd-amdhsa--gfx1030
"""
MI210 = {"mcpu": "gfx90a", "mattr": ["+sramecc", "-xnack"], "fact.name": "MI210"}
RADEON = {"mcpu": "gfx1030", "fact.name": "gfx1030"}


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({}, [MI210, RADEON]),
        ({"CUDA": "1"}, [RADEON]),
        ({"HIP": "0", "CUDA": "1"}, [MI210]),
        ({"HIP": "", "CUDA": "1"}, []),
        ({"HIP": "GPU-b,1,0"}, [RADEON, MI210]),
    ],
)
def test_the_order_through_rocminfo(fake, monkeypatch, variables, gpus):
    fake("rocminfo", f"echo '{AGENTS}'")
    for prefix, value in variables.items():
        monkeypatch.setenv(f"{prefix}_VISIBLE_DEVICES", value)
    assert devices("rocm") == gpus


def test_cudas_driver_is_asked_in_another_process(stand_in, monkeypatch):
    stand_in("cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")  # Only the driver may apply it.
    h100, orin = devices("cuda")
    assert h100 == {
        "arch": "sm_90a",
        "max_threads_per_block": 1024,
        "max_shared_memory_per_block": 49152,
        "registers_per_block": 65536,
        "l2_cache_size_bytes": 52428800,
        "fact.name": "NVIDIA H100",
        "fact.driver": "12.8",
        "fact.max_shared_memory_optin": 232448,
    }
    assert (orin["arch"], orin["fact.name"]) == ("sm_87", "Orin \ufffd")
    assert tvmreg.target("cuda -from_device=1").attrs["l2_cache_size_bytes"] == 4194304
    assert os.environ["LD_LIBRARY_PATH"] not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize(
    ("kind", "fault", "said"),
    [
        ("cuda", "crash", "while asking libcuda.so.1"),
        ("cuda", "exit", "ended the process"),
        ("cuda", "hang", "did not answer"),
        ("cuda", "803", "cuInit failed with status 803: unsupported display driver"),
        ("cuda", "999", "an unknown error"),
        ("rocm", "3", "hipGetDeviceCount failed with status 3"),
    ],
)
def test_a_broken_driver_costs_only_itself(stand_in, monkeypatch, kind, fault, said):
    stand_in(kind)
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setattr(programs, "DRIVER_SECONDS", 1 if fault == "hang" else 30)
    result = run("detect")
    assert (result.exit_code, result.stdout.count("\n"), said in result.stderr) == (0, 1, True)
    assert said in refused(tvmreg.target, {"kind": kind, "from_device": 0})[0].message


def test_a_frozen_program_is_not_started_again(stand_in, monkeypatch):
    stand_in("cuda")
    monkeypatch.setattr("sys.frozen", True, raising=False)
    assert programs.ask_driver("nvidia", LIBRARIES["cuda"]) is None


def test_a_library_without_a_function_is_named(stand_in):
    stand_in("cuda", "-DcuDeviceGet=other")
    assert "cuDeviceGet" in refused(tvmreg.target, "cuda -from_device=0")[0].message


@pytest.mark.parametrize(
    ("kind", "status", "count"), [("cuda", 100, 0), ("rocm", 100, 0), ("cuda", 34, 2)]
)
def test_only_a_stub_leaves_it_to_the_tool(stand_in, request, monkeypatch, kind, status, count):
    stand_in(kind)
    fake = request.getfixturevalue("fake")  # Not sooner, as it takes gcc off PATH.
    fake("nvidia-smi", TWO_GPUS)
    fake("rocminfo", ROCMINFO)
    monkeypatch.setenv("FAULT", str(status))
    assert len(devices(kind)) == count


@pytest.mark.parametrize("name", ["hipGetDeviceProperties", "hipGetDevicePropertiesR0000"])
def test_hip_is_asked(stand_in, name):
    stand_in("rocm", f"-DhipGetDeviceProperties={name}")
    mi210, radeon = devices("rocm")
    assert (mi210["mcpu"], mi210["mattr"]) == ("gfx90a", ["+sramecc", "-xnack"])
    assert radeon == {
        "mcpu": "gfx1032",
        "max_threads_per_block": 512,
        "max_shared_memory_per_block": 32768,
        "fact.name": "AMD Radeon RX 6600",
    }
    assert tvmreg.target("rocm -from_device=1").attrs["thread_warp_size"] == 32


def test_an_older_tvm_gets_only_its_own_options(stand_in):
    stand_in("cuda")
    attrs = tvmreg.target("cuda -from_device=0", tvm="0.14").attrs
    assert (attrs["arch"], "l2_cache_size_bytes" in attrs) == ("sm_90a", False)
    assert run_json("detect", "--json", "--tvm", "0.14")[1]["arch"] == "sm_90a"


@pytest.fixture
def lavapipe(tool, use, monkeypatch):
    """What vulkaninfo prints of it."""
    vulkaninfo = tool("vulkaninfo")
    files = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
    monkeypatch.setenv("VK_ICD_FILENAMES", ":".join(map(str, files)))
    use("vulkan")
    return succeeded(process(vulkaninfo, env={"DISPLAY": None, "WAYLAND_DISPLAY": None}))


def test_lavapipe_is_read_as_vulkaninfo_reads_it(lavapipe, monkeypatch):
    def told(name):
        return re.search(rf"^\s*{name} +=  ?(.*)", lavapipe, re.MULTILINE)[1].strip()

    (device,) = devices("vulkan")
    for option, name in {
        "max_num_threads": "maxComputeWorkGroupInvocations",
        "max_shared_memory_per_block": "maxComputeSharedMemorySize",
        "max_push_constants_size": "maxPushConstantsSize",
        "max_uniform_buffer_range": "maxUniformBufferRange",
        "max_storage_buffer_range": "maxStorageBufferRange",
        "max_per_stage_descriptor_storage_buffer": "maxPerStageDescriptorStorageBuffers",
        "supports_float16": "shaderFloat16",
        "supports_float64": "shaderFloat64",
        "supports_int8": "shaderInt8",
        "supports_int16": "shaderInt16",
        "supports_int64": "shaderInt64",
        "supports_8bit_buffer": "storageBuffer8BitAccess",
        "supports_16bit_buffer": "storageBuffer16BitAccess",
    }.items():
        assert device[option] == json.loads(told(name)), option
    assert (device["fact.name"], device["driver_name"]) == (told("deviceName"), told("driverName"))
    assert str(device["fact.api_version"]) in told("apiVersion")
    operations = re.search(r"upportedOperations: count = (\d+)", lavapipe)[1]
    assert device["supported_subgroup_operations"].bit_count() == int(operations)
    assert device["supports_push_descriptor"] == ("VK_KHR_push_descriptor" in lavapipe)
    monkeypatch.setenv("TVM_VULKAN_DISABLE_PUSH_DESCRIPTOR", "1")
    target = tvmreg.target("vulkan -from_device=0")
    assert (target.attrs["device_type"], target.attrs["supports_push_descriptor"]) == ("cpu", False)
    assert "has 1 vulkan devices" in refused(tvmreg.target, "vulkan -from_device=1")[0].message


def test_vulkans_devices_are_ordered_and_read_as_tvm_does(stand_in, tool):
    tool("vulkaninfo")  # scripts/test installs the headers with it.
    stand_in("vulkan")
    found = devices("vulkan")
    assert [
        (d["fact.name"], d["vulkan_api_version"] >> 12 & 0x3FF, d["max_spirv_version"] >> 8 & 0xFF)
        for d in found
    ] == [("first", 2, 5), ("another", 1, 3), ("integrated", 1, 4), ("cpu", 0, 0)]
    supported = [{key for key, value in device.items() if value is True} for device in found]
    assert supported == [{"supports_int8", "supports_int64"}, *[{"supports_int64"}] * 3]
    attrs = tvmreg.target("vulkan -from_device=0").attrs
    assert [attrs[f"max_block_size_{axis}"] for axis in "xyz"] == [127, 126, 64]
    assert (attrs["max_threads_per_block"], attrs["max_storage_buffer_range"]) == (128, 2**32 - 1)
    assert attrs["max_per_stage_descriptor_storage_buffer"] == 9


def test_pocl_is_read_as_clinfo_reads_it(tool, use, monkeypatch, tmp_path):
    monkeypatch.setenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    printed = succeeded(process(tool("clinfo"), "--raw"))
    told = dict(re.findall(r"\] +CL_DEVICE_(\w+) +(.*)", printed))
    use("opencl")
    (device,) = devices("opencl")
    assert told["VERSION"].startswith(f"OpenCL {device.pop('fact.version')} ")
    assert device == {
        "max_num_threads": int(told["MAX_WORK_GROUP_SIZE"]),
        "max_threads_per_block": int(told["MAX_WORK_GROUP_SIZE"]),
        "max_shared_memory_per_block": int(told["LOCAL_MEM_SIZE"]),
        "texture_spatial_limit": int(told["IMAGE2D_MAX_WIDTH"]),
        "texture_depth_limit": int(told["IMAGE_MAX_ARRAY_SIZE"]),
        "fact.name": told["NAME"].strip(),
        "fact.is_cpu": "CL_DEVICE_TYPE_CPU" in told["TYPE"],
        "fact.extensions": sorted(set(told["EXTENSIONS"].split())),
    }


@pytest.mark.parametrize(
    ("platforms", "names", "is_guess"),
    [("c aob", "ab", False), ("o c", "c", False), ("o", "", False), ("ab c d", "dab", True)],
)
def test_opencls_devices_are_those_that_tvm_takes(
    stand_in, tool, monkeypatch, platforms, names, is_guess
):
    tool("clinfo")  # scripts/test installs the headers with it.
    stand_in("opencl")
    monkeypatch.setenv("PLATFORMS", platforms)
    found = [(device["fact.name"], "fact.doubt" in device) for device in devices("opencl")]
    assert found == [(name, is_guess) for name in names]


@pytest.mark.parametrize(("kind", "judge"), [("vulkan", "vulkaninfo"), ("opencl", "clinfo")])
def test_a_loader_without_drivers_has_no_devices(tool, use, monkeypatch, tmp_path, kind, judge):
    tool(judge)
    use(kind)
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "none.json"))
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert devices(kind) == []
    (finding,) = tvmreg.target({"kind": kind, "from_device": 0}).findings
    assert (finding.severity, f"no {kind} device" in finding.message) == ("warning", True)


@pytest.mark.parametrize("kind", ["vulkan", "opencl"])
def test_without_a_loader_the_defaults_stand(kind):
    target = tvmreg.target({"kind": kind, "from_device": 0})
    assert summary(target.findings) == [("warning", "from-device", "from_device")]
    assert target.export() == tvmreg.target(kind).export()
