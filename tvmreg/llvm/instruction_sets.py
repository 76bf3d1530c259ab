"""Which of LLVM's features stand for instructions that TVM's code can hold.

Those are the ones that LLVM picks for plain arithmetic, loads and stores, and the ones that TVM's
schedules ask for by name. The others tune the code, serve the system, or are reached only by
hand, as cryptography is. A CPU that lacks one of those runs the code all the same.
"""

import re
from collections.abc import Set

from tvmreg.llvm import tables

# For these families, the features that count.
_COUNTED = {
    "x86": "x87 cmov nopl sahf sse sse2 sse3 ssse3 sse4.1 sse4.2 sse4a popcnt lzcnt bmi bmi2 tbm "
    "movbe avx avx2 f16c fma fma4 xop gfni avxvnni avxvnniint8 avxvnniint16 avxifma avxneconvert "
    "avx512f avx512bw avx512cd avx512dq avx512vl avx512vbmi avx512vbmi2 avx512vnni avx512bitalg "
    "avx512vpopcntdq avx512ifma avx512bf16 avx512fp16 avx10.2 amx-tile amx-int8 "
    "egpr push2pop2 ppx ndd ccmp nf cf zu",
    # SHA-3 brings eor3 and bcax, which LLVM picks for plain bit operations.
    "aarch64": "fp-armv8 neon lse rcpc rcpc-immo rcpc3 fullfp16 fp16fml dotprod complxnum sha3 "
    "fptoint bf16 i8mm mops cssc cmpbr fprcvt faminmax sve sve2 sve2p1 sve2p2 sve2p3 sve-b16b16 "
    "sve-sha3 sme sme2 sme2p1 sme2p2 sme2p3",
    "arm": "v4t v5t v5te v6 v6k v6m v8m v6t2 v7 v8 v8m.main v8.1m.main thumb2 dsp db hwdiv "
    "hwdiv-arm acquire-release vfp2sp vfp2 vfp3d16sp vfp3d16 vfp4d16sp vfp4d16 fp-armv8d16sp "
    "fp-armv8d16 fp64 d32 fp16 neon fullfp16 fp16fml dotprod bf16 i8mm mve mve.fp lob",
    "loongarch": "f d lsx lasx ual frecipe div32 lam-bh lamcas",
}
# For the other families all count but these, so that a feature nobody has judged gives no yes.
_LEFT_OUT = {
    # Letters for groups, the system's extensions, promises on memory, hints and cryptography.
    "riscv": r"[ibeh]|zce|s.*|rv.*|experimental|\d+bit|relax|andes45"
    r"|(?!experimental-|unaligned-vector).*-.*"
    r"|zic(?!ond).*|zif.*|zih.*|za\d+rs|zama16b|zawrs|z[ic]mop|zk.*|zv?bc|zbk[cx]|zvk[^b].*"
    r"|xsmtvdot|xthead(cmo|sync|vdot)|xsifive.*|xsfcease",
    "powerpc": r"fuse-.*|fusion|aix.*|ppc-.*|.*-(expensive|units|nr|MFLR|popcntd|descriptors|as)"
    r"|crypto|htm|privileged|rop-protect|secure-plt|longcall|icbt",
    "hexagon": r"audio|cabac|long-calls|noreturn-stack-elim|reserved-r19|small-data|tinycore|zreg",
    "systemz": r"message-.*|backchain|soft-float|unaligned-symbols|transactional-execution",
}


def among(family: str, features: Set[str]) -> frozenset[str]:
    """Those of the features that count. One that a plugin adds always does."""
    stock = tables.stock_features(family)
    if family in _COUNTED:
        counted = set(_COUNTED[family].split())
        return frozenset(name for name in features if name in counted or name not in stock)
    left_out = re.compile(_LEFT_OUT.get(family, ""))
    return frozenset(name for name in features if name not in stock or not left_out.fullmatch(name))
