import json
import pickle

import jsonschema
import pytest

from tvmreg.signatures import FuncStructInfo, from_json, parse

from helpers import ROOT, python, refused, rows, succeeded

ROWS = rows("signatures.jsonl")
MATMUL = '(Tensor((n, k), "float32"), Tensor((k, m), "float32")) -> Tensor((n, m), "float32")'


@pytest.mark.parametrize(
    "row", [row for row in ROWS if row["op"] == "construct"], ids=lambda row: str(row["id"])
)
def test_construction_agrees_with_the_record(row):
    if row["accepted"]:
        assert from_json(row["type"]).to_json() == row["type"]
    else:
        assert refused(from_json, row["type"])


def test_every_recorded_info_prints_parses_pickles_and_fits_the_schema():
    schema = jsonschema.Draft7Validator(json.loads((ROOT / "schemas/signature.json").read_text()))
    written = [row[key] for row in ROWS for key in ("base", "derived", "func") if key in row]
    for data in written:
        info = from_json(data)
        schema.validate(data)
        assert (
            info
            == parse(str(info))
            == from_json(info.to_json())
            == pickle.loads(pickle.dumps(info))
        )
        assert hash(info) == hash(parse(str(info)))
    assert not schema.is_valid({"kind": "tensor", "shap": [1]})


def test_functions_hold_tvms_rules():
    typed, opaque = parse(MATMUL), FuncStructInfo(derive_func="by_ty_args")
    assert (str(typed), typed.is_opaque, typed.purity) == (MATMUL, False, True)
    assert (opaque.params, opaque.is_opaque, opaque.purity) == (None, True, False)
    assert not FuncStructInfo([]).is_opaque
    for more in ({"params": []}, {"ret": typed.ret}):
        assert refused(FuncStructInfo, derive_func="by_ty_args", **more)
    with pytest.raises(AttributeError):
        typed.purity = False
    assert parse('R.Tensor(["n", 4], dtype="int8")') == parse('Tensor((n, 2 + 2), "int8")')


def test_nothing_of_this_is_imported_until_it_is_used():
    script = (
        "import sys, tvmreg; tvmreg.build_config('c'); print('tvmreg.signatures' in sys.modules)"
    )
    assert succeeded(python("-c", script, env={"TVMREG_PLUGINS": None})) == "False\n"
