"""What commands leave of the files and folders that they write to."""

import errno
import json
import os
import re
import shutil
import stat
from pathlib import Path

import pytest

from tvmreg.files import writing

from databases import RECORDED, RECORDS, WORKLOADS
from helpers import ROOT, run

pytestmark = pytest.mark.usefixtures("folder")

OLD_SCRIPT = 'import tvm\ntvm.target.Target("llvm -mcpu=skylake")\n'
SOMEONE = 1234, 5678


@pytest.fixture(params=["lock", "migrate"])
def rewriting(request, folder):
    """A file, and the command that would change it."""
    Path("tvmreg.toml").write_text('builds.a.target = "c"')
    if request.param == "lock":
        Path("tvmreg.lock").write_text("old " * 5000)
        return Path("tvmreg.lock"), ["lock"]
    Path("old.py").write_text(OLD_SCRIPT)
    return Path("old.py"), ["migrate", "old.py", "--write"]


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("may_give_away", [True, False])
def test_a_rewritten_file_keeps_its_owner_and_mode(rewriting, may_give_away, monkeypatch):
    file, command = rewriting
    before = file.read_text()
    os.chown(file, *SOMEONE)
    file.chmod(0o660)
    os.utime(file, (0, 0))
    if not may_give_away:
        monkeypatch.setattr(os, "chown", failing(errno.EPERM))
    assert run(*command).exit_code == 0
    status = file.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (*SOMEONE, 0o660)
    assert (file.read_text() != before, status.st_mtime > 0) == (True, True)


def test_a_read_only_file_is_refused(rewriting):
    file, command = rewriting
    before = file.read_text()
    file.chmod(0o444)
    result = run(*command)
    assert (result.exit_code, file.read_text()) == (1, before)
    assert "it is read-only" in result.stderr


def test_every_name_of_a_file_gets_the_new_content(rewriting):
    file, command = rewriting
    before = file.read_text()
    os.link(file, "twin")
    assert run(*command).exit_code == 0
    assert file.samefile("twin")
    assert file.read_text() != before
    assert "old old" not in file.read_text()
    assert set(os.listdir()) == {"tvmreg.toml", "twin", file.name}


def test_a_file_that_is_mounted_on_its_own_is_written_in_place(monkeypatch):
    Path("a").write_text("old and long")
    monkeypatch.setattr(os, "replace", failing(errno.EBUSY))
    writing.replace_file("a", "new")
    assert (Path("a").read_text(), os.listdir()) == ("new", ["a"])


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_a_failed_write_in_place_is_undone(error, monkeypatch):
    Path("a").write_text("old")
    os.link("a", "b")
    errors = [error]

    def sync(_):
        if Path("a").read_text() != "old" and errors:
            raise errors.pop()

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(type(error)):
        writing.replace_file("a", "new and longer")
    assert (Path("b").read_text(), sorted(os.listdir())) == ("old", ["a", "b"])


def test_a_pipe_stays_a_pipe_and_a_name_may_be_as_long_as_any():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        writing.replace_file("pipe", "new")
        assert (reader.read(), Path("pipe").is_fifo()) == ("new", True)
    writing.replace_file("a" * 255, "new")
    assert Path("a" * 255).read_text() == "new"


DRAFT = "http://json-schema.org/draft-07/schema#"
THEIR_SCHEMA = {"$schema": DRAFT, "items": {"$ref": "../target.json#/definitions/target"}}


@pytest.mark.parametrize("name", ["build.json", "targets/cuda.json"])
@pytest.mark.parametrize(
    "text",
    [
        '{"kind": "cuda"}',
        '{"$schema": "https://tvmreg.invalid/schemas/build.json", "builds": {}}',
        json.dumps(THEIR_SCHEMA),
        json.dumps({"$schema": DRAFT, "$id": "https://example.invalid/build.json"}),
        json.dumps({"$schema": DRAFT, "title": "target", "definitions": {"arch": {}}}),
        "[1]",
        "no JSON",
    ],
)
def test_schemas_replace_no_file_of_the_users(name, text):
    os.mkdir("targets")
    Path(name).write_text(text)
    result = run("schema", "--out", ".")
    assert (result.exit_code, Path(name).read_text()) == (1, text)
    assert f"{name}: error[foreign-file]" in result.stderr
    assert set(map(str, Path().rglob("*"))) == {"targets", name}


@pytest.mark.parametrize("has_ids", [True, False], ids=["this version", "0.1"])
def test_schemas_replace_those_that_were_written_before(has_ids):
    shutil.copytree(ROOT / "schemas", "out")
    before = Path("out/target.json").read_text()
    if not has_ids:
        for name in ("build", "signature", "target"):
            file = Path(f"out/{name}.json")
            file.write_text(re.sub(r'.*"\$id".*', "", file.read_text()))
    for arguments in (["--tvm", "0.19"], ["cuda"], []):
        assert run("schema", *arguments, "--out", "out").exit_code == 0
        assert (Path("out/target.json").read_text() == before) == (not arguments)


@pytest.mark.parametrize("command", ["merge", "prune"])
def test_an_empty_folder_is_filled_and_stays_the_same_folder(command, folder):
    os.mkdir("lost+found")
    before = folder.stat().st_ino
    assert run("db", command, RECORDED, "--out", ".").exit_code == 0
    assert (folder.stat().st_ino, set(os.listdir())) == (before, {"lost+found", RECORDS, WORKLOADS})


def test_a_file_that_appears_in_the_folder_meanwhile_is_kept():
    def write():
        with writing.new_folder(".") as scratch:
            Path(scratch, "a").write_text("ours")
            Path("a").write_text("theirs")

    with pytest.raises(FileExistsError, match='holds "a"'):
        write()
    assert (os.listdir(), Path("a").read_text()) == (["a"], "theirs")


def test_an_empty_folder_gets_all_of_its_files_or_none(monkeypatch):
    rename = os.rename

    def interrupted(source, to):
        monkeypatch.setattr(os, "rename", rename)
        rename(source, to)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "rename", interrupted)
    assert (run("db", "merge", RECORDED, "--out", ".").exit_code, os.listdir()) == (130, [])
