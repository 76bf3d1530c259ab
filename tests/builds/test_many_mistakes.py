"""One mistake in a file neither hides the others nor multiplies them."""

import difflib
import json
import random
from pathlib import Path

import pytest

import tvmreg
from tvmreg.wording import nearest

from databases import write
from helpers import PI, refused, run

pytestmark = pytest.mark.usefixtures("folder")


def errors_of(builds, **top):
    Path("tvmreg.json").write_text(json.dumps({"builds": builds, **top}))
    return refused(tvmreg.load, "tvmreg.json")


BAD_PARENTS = {
    "unknown": {"extends": "nope"},
    "itself": {"extends": "parent"},
    "its child": {"extends": "child"},
    "no text": {"extends": ["base"]},
    "no table": "llvm",
    "bad release": {"tvm": "27"},
}


@pytest.mark.parametrize("parent", BAD_PARENTS.values(), ids=BAD_PARENTS)
def test_builds_that_extend_a_broken_one_get_their_own_errors(parent):
    builds = {
        "child": {"extends": "parent", "target": "cuda -arhc=sm_80"},
        "parent": parent,
        "grandchild": {"extends": "child", "target": "llvm -mcpu=skylak", "runtime": "nope"},
    }
    paths = {finding.path for finding in errors_of(builds)}
    own = {"child.target.arhc", "grandchild.target.mcpu", "grandchild.runtime.name"}
    assert {f"builds.{path}" for path in own} < paths
    assert len(paths) == len(own) + 1


def test_what_the_missing_build_could_have_given_is_no_error():
    base = {"tvm": "0.19", "target": ["cuda -arch=sm_80", PI], "executor": "aot"}
    parts = [
        {"target": {"max_num_threads": 256}},
        {"target": "stackvm"},
        {"target": "c", "executor": {"unpacked-api": True}},
        {"target": "c", "host": {"mcpu": "cortex-a53"}},
        {"workspace_memory_pools": [{"pool_name": "a", "targets": ["cuda"]}]},
        {},
    ]
    builds = {f"b{number}": {"extends": "bsae", **part} for number, part in enumerate(parts)}
    assert {finding.code for finding in errors_of({"base": base, **builds})} == {"unknown-build"}


def test_each_misspelt_tag_is_compared_with_a_few_and_gets_its_hint(monkeypatch):
    count, compared = 300, []
    compare = difflib.SequenceMatcher.set_seq1
    monkeypatch.setattr(
        difflib.SequenceMatcher, "set_seq1", lambda *given: compared.append(compare(*given))
    )
    tags = {f"lab/board-{number}": "c" for number in range(count)}
    builds = {f"b{number}": {"target": f"lab/baord-{number}"} for number in range(count)}
    hints = [finding.hint.split('"')[1] for finding in errors_of(builds, tags=tags)]
    assert hints == list(tags)
    assert len(compared) < 50 * count


@pytest.mark.parametrize("word", ["a100", "rasp4b", "nvidia/nvidia-a10O", "rasberry-pi/5", "cdua"])
def test_hints_stay_the_same_among_many_names(word):
    names = ["cuda", *tvmreg.tags()]
    crowd = [*names, *(f"lab/board-{number}" for number in range(2000))]
    assert nearest(word, crowd)[0] == nearest(word, names[:400])[0]


BINARY = random.Random(0).randbytes(20_000)


@pytest.mark.parametrize("data", [BINARY, BINARY.replace(b"\0", b"")], ids=["any", "no zeros"])
def test_a_binary_file_of_lines_is_one_error(data):
    Path("a.jsonl").write_bytes(data)
    for command in (["validate", "a.jsonl"], ["db", "check", write(Path("db"), data)]):
        found = json.loads(run(*command, "--json").stdout)["findings"]
        assert [finding["message"] for finding in found] == ["this is a binary file, not text"]
