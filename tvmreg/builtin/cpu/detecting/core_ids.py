"""LLVM's names for the cores that /proc/cpuinfo identifies by numbers.

The numbers are those of llvm/lib/TargetParser/Host.cpp. The Cortex-A5, A7, A12 and A17, the Exynos
M1 and the SpacemiT X60 are as their boards show them in ThomasKaiser/sbc-bench.
"""

# By the implementer: each name, and its parts.
_ARM = {
    0x41: "arm926ej-s:926 mpcore:b02 arm1136jf-s:b36 arm1176jzf-s:b76 cortex-a5:c05 cortex-a7:c07 "
    "cortex-a8:c08 cortex-a9:c09 cortex-a12:c0d cortex-a17:c0e cortex-a15:c0f cortex-a34:d02 "
    "cortex-a53:d03 cortex-a35:d04 cortex-a55:d05 cortex-a65:d06 cortex-a57:d07 cortex-a72:d08 "
    "cortex-a73:d09 cortex-a75:d0a cortex-a76:d0b neoverse-n1:d0c cortex-a77:d0d cortex-a76ae:d0e "
    "neoverse-v1:d40 cortex-a78:d41 cortex-a78ae:d42 cortex-a65ae:d43 cortex-x1:d44 "
    "cortex-a510:d46 cortex-a710:d47 cortex-x2:d48 neoverse-n2:d49 neoverse-e1:d4a cortex-a78c:d4b "
    "cortex-x1c:d4c cortex-a715:d4d cortex-x3:d4e neoverse-v2:d4f cortex-a520:d80 cortex-a720:d81 "
    "cortex-x4:d82 neoverse-v3ae:d83 neoverse-v3:d84 cortex-x925:d85 cortex-a725:d87 "
    "cortex-a520ae:d88 cortex-a720ae:d89 neoverse-n3:d8e",
    0x42: "thunderx2t99:516",
    0x43: "thunderxt88:a1 thunderx2t99:af",
    0x46: "a64fx:1 fujitsu-monaka:3",
    0x48: "tsv110:d01",
    0x4E: "carmel:4 olympus:10",
    0x51: "oryon-1:1 krait:6f kryo:201,205,211 cortex-a73:800,801 cortex-a75:802,803 "
    "cortex-a76:804,805 falkor:c00 saphira:c01",
    0x53: "exynos-m3:1,2 exynos-m4:3",
    0x61: "apple-m1:20,21,22,23,24,25,28,29 apple-m2:30,31,32,33,34,35,38,39 apple-m3:48,49",
    0x6D: "neoverse-n2:d49",
    0xC0: "ampere1:ac3 ampere1a:ac4 ampere1b:ac5",
}
# Intel's family 6, by the model. Where several have one number, their features tell them apart.
_INTEL = (
    "core2:f,16 penryn:17,1d nehalem:1a,1e,1f,2e westmere:25,2c,2f sandybridge:2a,2d "
    "ivybridge:3a,3e haswell:3c,3f,45,46 broadwell:3d,47,4f,56 skylake:4e,5e,8e,9e,a5,a6 "
    "skylake-avx512:55 cascadelake:55 cooperlake:55 cannonlake:66 icelake-client:7d,7e "
    "icelake-server:6a,6c tigerlake:8c,8d rocketlake:a7 alderlake:97,9a gracemont:be "
    "raptorlake:b7,ba,bf meteorlake:aa,ac arrowlake:c5 arrowlake-s:c6 lunarlake:bd pantherlake:cc "
    "sapphirerapids:8f emeraldrapids:cf graniterapids:ad graniterapids-d:ae bonnell:1c,26,27,35,36 "
    "silvermont:37,4a,4c,4d,5a,5d goldmont:5c,5f goldmont-plus:7a tremont:86,8a,96,9c "
    "sierraforest:af grandridge:b6 clearwaterforest:dd knl:57 knm:85"
)
# AMD's, by the family.
_AMD = (
    "k8:f k8-sse3:f amdfam10:10,12 btver1:14 bdver1:15 bdver2:15 bdver3:15 bdver4:15 btver2:16 "
    "znver1:17 znver2:17 znver3:19 znver4:19 znver5:1a"
)
_RISCV_UARCH = {
    "sifive,u74-mc": "sifive-u74",
    "sifive,bullet0": "sifive-u74",
    "eswin,eic770x": "sifive-p550",
}
_RISCV_IDS = {("0x710", "0x8000000058000001"): "spacemit-x60"}


def _named(table: str, number: int) -> list[str]:
    rows = (entry.split(":") for entry in table.split())
    return [name for name, numbers in rows if f"{number:x}" in numbers.split(",")]


def arm(implementer: int, part: int) -> list[str]:
    return _named(_ARM.get(implementer, ""), part)


def x86(vendor: str, family: int, model: int) -> list[str]:
    if vendor == "AuthenticAMD":
        return _named(_AMD, family)
    return _named(_INTEL, model) if (vendor, family) == ("GenuineIntel", 6) else []


def riscv(uarch: str, vendor: str, architecture: str) -> str:
    return _RISCV_UARCH.get(uarch) or _RISCV_IDS.get((vendor, architecture), "")
