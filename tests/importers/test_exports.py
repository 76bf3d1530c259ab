"""What PyTorch really exports."""

import os
from importlib.util import find_spec

import pytest

import tvmreg

import models
from helpers import python, refused, succeeded

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not (find_spec("torch") and find_spec("transformers")),
    reason="needs PyTorch and transformers: pip install '.[dev]'",
)

TRANSFORMERS = """
import torch, transformers as t

class Hidden(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask)[0]

torch.manual_seed(0)
bert = t.DistilBertConfig(vocab_size=99, dim=16, hidden_dim=32, n_heads=2, n_layers=1)
gpt = t.GPT2Config(vocab_size=99, n_embd=16, n_head=2, n_layer=1, use_cache=False)
ones, sizes = torch.ones(2, 9, dtype=torch.int64), {0: "batch", 1: "tokens"}
for name, model in (("bert", t.DistilBertModel(bert)), ("gpt", t.GPT2LMHeadModel(gpt))):
    inputs = ones, ones.clone()
    torch.onnx.export(Hidden(model).eval(), inputs, f"{name}.onnx", dynamic_shapes=(sizes, sizes))
"""
PROGRAM = """
import numpy, torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, 1, 1), torch.nn.BatchNorm2d(4))

    def forward(self, image):
        y = torch.nn.functional.interpolate(self.layers(image), scale_factor=0.5, mode="bilinear")
        return y, y.argmax(1)

x, batch = torch.randn(3, 3, 75, 75), {"image": {0: torch.export.Dim.DYNAMIC}}
net = Net().eval()
torch.export.save(torch.export.export(net, (x[:2],), dynamic_shapes=batch), "m.pt2")
numpy.savez("io", x=x, y=net(x)[0].detach())
torch.export.save(torch.export.export(net.train(), (x,)), "training.pt2")

class Branching(torch.nn.Module):
    def forward(self, x):
        return x * 2 if x.shape[0] > 4 and x.shape[0] % 3 else x - 100

sizes = ({0: torch.export.Dim.AUTO},)
program = torch.export.export(Branching(), (torch.ones(8),), dynamic_shapes=sizes)
torch.export.save(program, "branching.pt2")
"""


def test_transformers_build_with_open_sizes_and_with_fixed_ones(m, np, folder):
    import onnx

    succeeded(python("-c", TRANSFORMERS, timeout=600))
    ids = np.arange(21).reshape(3, 7)
    feed = {"ids": ids, "mask": (ids % 7 < 5).astype("int64")}
    for name, shapes in (("bert", ["--shape=ids=3,7"]), ("gpt", [])):
        assert models.statuses(models.build(f"{name}.onnx", *shapes)) == {"default": "built"}
        (expected,) = m.by_onnxruntime(onnx.load(f"{name}.onnx"), feed)
        got = tvmreg.artifact("dist/default.so").load()(**feed)
        np.testing.assert_allclose(got, expected, 1e-4, 1e-5)


def test_a_pt2_builds_and_pytorch_is_its_judge(np, folder, beside_torch):
    succeeded(python("-c", PROGRAM, timeout=600))
    assert models.statuses(models.verify("m.pt2", "--strict")) == {"default": "right"}
    saved = np.load("io.npz")
    got, _ = tvmreg.artifact("dist/default.so").load()(image=saved["x"])
    np.testing.assert_allclose(got, saved["y"], 1e-4, 1e-5)
    fault = (
        "from tvmreg.codegen.importers.onnx.operators import resizing\n"
        "resizing._ResizedAxis.source = lambda self, index: index.astype('float32') * 2\n"
        "from tvmreg.cli import main; main()"
    )
    result = python("-c", fault, "verify", "m.pt2", "--force", timeout=600)
    assert result.returncode == 1
    assert "the model differs from PyTorch's" in result.stderr
    ((code, message),) = models.errors_of(models.build("training.pt2")["default"])
    assert (code, "a library keeps no state" in message) == ("bad-model", True)
    models.build("branching.pt2")
    branching = tvmreg.artifact("dist/default.so").load()
    assert branching([1.0] * 7).tolist() == [2] * 7
    for size in (4, 9):
        assert "traced it only for" in refused(branching, [1.0] * size)[0].message
