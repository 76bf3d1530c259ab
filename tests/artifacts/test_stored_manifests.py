"""A manifest of each format opens, without TVM, wherever it stands in a file."""

import pytest

import tvmreg

from helpers import DATA, refused

LINE = (DATA / "manifest-1.txt").read_bytes()
# The header of a library with no sections.
ELF = b"\x7fELF\2\1\1".ljust(64, b"\0")


@pytest.mark.parametrize("offset", [0, 2**18 - 5, 2**18, 2**20 + 1])
def test_format_1_opens_whole(tmp_path, offset):
    (tmp_path / "a.so").write_bytes(ELF + bytes(offset) + LINE + bytes(9))
    artifact = tvmreg.artifact(tmp_path / "a.so")
    assert artifact.build.fingerprint.encode() in LINE
    assert (artifact.build.target.attrs["arch"], artifact.needs["gpu"]["arch"]) == ("sm_80",) * 2


def test_a_file_without_one_has_no_build(tmp_path):
    (tmp_path / "a.so").write_bytes(ELF)
    artifact = tvmreg.artifact(tmp_path / "a.so")
    assert (artifact.build, artifact.needs["features"]) == (None, None)


def test_a_manifest_that_is_cut_anywhere_is_a_finding(tmp_path):
    for size in range(40, len(LINE) - 1, 37):
        (tmp_path / "a.so").write_bytes(ELF + LINE[:size])
        assert [error.code for error in refused(tvmreg.artifact, tmp_path / "a.so")] == [
            "bad-manifest"
        ]
