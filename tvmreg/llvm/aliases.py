"""One name for each CPU and triple that LLVM has several names for.

Equal features do not make an alias: gfx1030 and gfx1031 have them, and cannot run each other's
code. These are names that LLVM defines as one, in X86.td, AArch64Processors.td and
ARMTargetParserCommon.cpp, and in parseArch of Triple.cpp.
"""

from tvmreg.llvm.triples import Triple

_CPUS = """
bonnell atom
silvermont slm atom_sse4_2
nehalem corei7 core_i7_sse4_2
westmere core_aes_pclmulqdq
sandybridge corei7-avx core_2nd_gen_avx
ivybridge core-avx-i core_3rd_gen_avx
haswell core-avx2 core_4th_gen_avx core_4th_gen_avx_tsx
broadwell core_5th_gen_avx core_5th_gen_avx_tsx
knl mic_avx512
skylake-avx512 skx skylake_avx512
icelake-client icelake_client
icelake-server icelake_server
goldmont-plus goldmont_plus
arrowlake-s arrowlake_s
graniterapids-d graniterapids_d
k8 opteron athlon64 athlon-fx
k8-sse3 opteron-sse3 athlon64-sse3
amdfam10 barcelona
apple-a7 cyclone apple-a8 apple-a9
apple-a12 apple-s4 apple-s5
apple-a13 apple-s6 apple-s7 apple-s8
apple-a14 apple-m1
apple-a15 apple-m2
apple-a16 apple-m3 apple-s9 apple-s10
apple-m4 apple-a18
apple-m5 apple-a19 apple-latest
neoverse-n2 cobalt-100
"""
_ARCHITECTURES = """
x86_64 amd64
i386 i486 i586 i686
aarch64 arm64
aarch64_32 arm64_32
armv7a armv7 armv7l armv7hl
armv8a armv8 armv8l
thumbv7a thumbv7
powerpc ppc ppc32
powerpc64 ppc64
powerpc64le ppc64le
mips mipseb
mips64 mips64eb
"""
_NO_VENDORS = ("pc", "none", "")


def _first_names(lines: str) -> dict[str, str]:
    groups = (line.split() for line in lines.strip().splitlines())
    return {alias: first for first, *aliases in groups for alias in aliases}


CPUS = _first_names(_CPUS)
ARCHITECTURES = _first_names(_ARCHITECTURES)


def usual_triple(triple: Triple) -> str:
    """The spelling that all triples of the same meaning share."""
    architecture, vendor, *rest = triple.ordered.split("-")
    # LLVM overlooks a word that is out of its place. That changes nothing only for these.
    is_plain = triple.system in ("linux", "") and triple.environment in ("gnu", "musl", "")
    if triple.unknown_words or not (is_plain or triple.text == triple.ordered):
        rest = triple.text.split("-")[1:]
    else:
        rest = ["unknown" if vendor in _NO_VENDORS else vendor, *rest]
    return "-".join([ARCHITECTURES.get(architecture, architecture), *rest])
