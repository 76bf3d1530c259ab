"""The words by which Linux shows a CPU's features in /proc/cpuinfo.

Each of LLVM's features stands before those that need it. `a+b` takes both words, and `a|b` either.
A feature without `=` has its own name as its word. The words of Arm and LoongArch are those of
Linux's asm/hwcap.h.
"""

from collections.abc import Set

_WORDS = {
    "x86": "x87=fpu cmov cx8 mmx nopl fxsr sse sse2 sse3=pni ssse3 sse4.1=sse4_1 sse4.2=sse4_2 "
    "sse4a cx16 sahf=lahf_lm popcnt lzcnt=abm bmi=bmi1 bmi2 tbm movbe adx aes pclmul=pclmulqdq "
    "sha=sha_ni rdrnd=rdrand rdseed clwb gfni avx f16c fma fma4 xop avx2 vaes vpclmulqdq "
    "avxvnni=avx_vnni avx512f avx512bw avx512cd avx512dq avx512vl avx512ifma avx512vbmi "
    "avx512vbmi2=avx512_vbmi2 avx512vnni=avx512_vnni avx512bitalg=avx512_bitalg "
    "avx512vpopcntdq=avx512_vpopcntdq avx512bf16=avx512_bf16 avx512fp16=avx512_fp16 "
    "avx512vp2intersect=avx512_vp2intersect amx-tile=amx_tile amx-int8=amx_int8 amx-bf16=amx_bf16",
    "aarch64": "fp-armv8=fp neon=asimd crc=crc32 aes=aes+pmull sha2=sha1+sha2 sha3=sha3+sha512 "
    "sm4=sm3+sm4 lse=atomics rdm=asimdrdm fullfp16=fphp+asimdhp fp16fml=asimdfhm dotprod=asimddp "
    "rcpc=lrcpc rcpc-immo=ilrcpc rcpc3=lrcpc3 jsconv=jscvt complxnum=fcma fptoint=frint bf16 i8mm "
    "rand=rng mte mops cssc cmpbr fprcvt faminmax sve sve2 sve-aes=sveaes+svepmull "
    "sve-sha3=svesha3 sve-sm4=svesm4 sve-bitperm=svebitperm sve-b16b16=sveb16b16 sve2p1 sve2p2 "
    "sve2p3 sme sme2 sme2p1 sme2p2 sme2p3",
    # A 64-bit kernel shows its own words, such as fp and asimd, to a 32-bit program too.
    "arm": "fpregs=vfp|fp vfp2=vfp|fp vfp3d16sp=vfpv3|vfpv3d16|neon|fp "
    "vfp3d16=vfpv3|vfpv3d16|neon|fp "
    "d32=vfpd32|neon|fp vfp4d16sp=vfpv4|fp vfp4d16=vfpv4|fp neon=neon|asimd hwdiv=idivt|fp "
    "hwdiv-arm=idiva|fp crc=crc32 aes sha2 fullfp16=fphp+asimdhp fp16fml=asimdfhm "
    "dotprod=asimddp bf16=asimdbf16|bf16 i8mm",
    "loongarch": "f=fpu d=fpu ual lsx lasx lvz lam-bh=lam_bh",
}


def features(family: str) -> list[str]:
    """Those that Linux has a word for."""
    return [entry.partition("=")[0] for entry in _WORDS.get(family, "").split()]


def shown(family: str, words: Set[str]) -> set[str]:
    """The features that these words stand for."""
    found = set()
    for entry in _WORDS.get(family, "").split():
        feature, _, spelling = entry.partition("=")
        ways = (spelling or feature).split("|")
        if any(words >= set(way.split("+")) for way in ways):
            found.add(feature)
    return found
