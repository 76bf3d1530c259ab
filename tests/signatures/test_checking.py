import pytest

from tvmreg.signatures import base_check, from_json

from helpers import rows

ROWS = rows("signatures.jsonl")


@pytest.mark.parametrize(
    "row", [row for row in ROWS if row["op"] == "base"], ids=lambda row: str(row["id"])
)
def test_base_check_agrees_with_the_record(row):
    assert base_check(from_json(row["base"]), from_json(row["derived"])).name == row["result"]
