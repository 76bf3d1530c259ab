"""Where to get the names that this project's own plugins declare."""

from collections.abc import Iterator

from tvmreg import HintDef, hookimpl

_NAMES = {
    "tvmreg-boards": """
        amd/epyc-7763 amd/epyc-9654 amd/epyc-9655 amd/epyc-9965 amd/mi210 amd/mi250x
        amd/mi300x amd/rx-6600 amd/rx-6600-xt amd/rx-6650-xt amd/rx-6700 amd/rx-6700-xt
        amd/rx-6750-xt amd/rx-6800 amd/rx-6800-xt amd/rx-6900-xt amd/rx-6950-xt
        amd/rx-7900-xt amd/rx-7900-xtx amd/rx-9070-xt android/arm64-v8a android/armeabi-v7a
        apple/ios apple/ios-simulator apple/iphone-16 apple/iphone-16-metal apple/m1
        apple/m1-metal apple/m2 apple/m2-metal apple/m3 apple/m3-metal apple/m4
        apple/m4-metal aws/graviton2 aws/graviton3 aws/graviton4 google/tensor-g3
        intel/xeon-658x intel/xeon-8570 intel/xeon-w9-3475x nvidia/b200 nvidia/gb10
        nvidia/gb10-cpu nvidia/grace nvidia/h200 nvidia/jetson-orin-agx-32gb
        nvidia/jetson-orin-agx-64gb nvidia/jetson-orin-nano-4gb nvidia/jetson-orin-nano-8gb
        nvidia/jetson-orin-nx-16gb nvidia/jetson-orin-nx-8gb nvidia/l4 nvidia/l40s
        nvidia/rtx-5090 nvidia/rtx-pro-6000 qcom/snapdragon-8-elite
        qcom/snapdragon-8-elite-opencl qcom/snapdragon-8-gen-2
        qcom/snapdragon-8-gen-2-opencl qcom/snapdragon-8-gen-3
        qcom/snapdragon-8-gen-3-opencl raspberry-pi/4 raspberry-pi/5 raspberry-pi/pico
        raspberry-pi/pico-2 raspberry-pi/pico-2-riscv raspberry-pi/zero-2-w
        raspberry-pi/zero-2-w-armhf rockchip/rk3568 rockchip/rk3576 rockchip/rk3588
        rockchip/rk3588-opencl st/nucleo-f446re vulkan/desktop-2022 vulkan/desktop-2023
        vulkan/desktop-2024 vulkan/desktop-2026 vulkan/roadmap-2024 web/wasm32 web/wasm32-simd
        web/webgpu
    """,
    "tvmreg-byoc": "ccompiler clml cmsis-nn cublas cudnn cutlass ethos-u mrvl tensorrt",
    "tvmreg-example-npu": "example_npu example/npu-devkit example/npu-simulator",
    "tvmreg-tilelang": "ascend cutedsl hip",
}


def _signpost(plugin: str) -> str:
    return f"The plugin {plugin} has it. In a clone of tvmreg: pip install ./plugins/{plugin}"


@hookimpl
def tvmreg_hints() -> Iterator[HintDef]:
    for plugin, names in _NAMES.items():
        text = _signpost(plugin)
        for name in names.split():
            yield HintDef(name, text)
    yield HintDef("code", _signpost("tvmreg-tilelang"), kind="cuda")
