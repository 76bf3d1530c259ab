"""Fuzz one of our parsers with atheris: `python scripts/fuzz.py NAME [libFuzzer's options]`.

It runs for five minutes unless -max_total_time says otherwise. Keep what it finds in
tests/test_fuzzing.py. For `artifacts`, name a folder of libraries and tars to start from, and raise
-max_len.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tvmreg"]):
    from fuzz_properties import PARSERS, WORDS, artifact_holds


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in (*PARSERS, "artifacts"):
        sys.exit(f"Name one of: {', '.join(PARSERS)}, artifacts")
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{sys.argv[1]}-"))
    (folder / "corpus").mkdir()
    holds, seeds = PARSERS.get(sys.argv[1], (None, list))
    for number, seed in enumerate(seeds()):
        (folder / "corpus" / str(number)).write_text(seed, "utf-8")
    spelt = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in spelt))
    options = ["-max_total_time=300", "-timeout=10", "-max_len=4096", f"-dict={folder}/words"]
    arguments = [sys.argv[0], f"{folder}/corpus", f"-artifact_prefix={folder}/", *options]

    def tried(data: bytes) -> None:
        return holds(data.decode(errors="ignore")) if holds else artifact_holds(data)

    atheris.Setup([*arguments, *sys.argv[2:]], tried)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
