"""A model as the command line names it: FILE.onnx, FILE.pt2, FILE.json or FILE.py[:NAME]."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tvmreg.artifacts.manifest import ModelStamp
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.codegen.importers import pytorch, saved
from tvmreg.codegen.importers.onnx.files import Shapes
from tvmreg.codegen.importers.onnx.loading import from_onnx
from tvmreg.compiling.freshness import file_digest, versions_of

# These are imported, and an evaluator can run them as they are.
EXPORTS = (".onnx", ".pt2")
_SUFFIXES = (*EXPORTS, ".json", ".py")
_FROM_TORCH = (
    "Load it in PyTorch, and write FILE.pt2 with torch.export.save, "
    "or FILE.onnx with torch.onnx.export."
)
_WAYS_TO_ONNX = {
    ".tflite": "Convert it: python -m tf2onnx.convert --tflite FILE.tflite --output FILE.onnx",
    ".pb": "Convert it: python -m tf2onnx.convert --saved-model FOLDER --output FILE.onnx",
    **dict.fromkeys(
        (".keras", ".h5"), 'Load it in Keras, and call model.export("FILE.onnx", format="onnx").'
    ),
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".bin", ".safetensors"), _FROM_TORCH),
    ".ort": "Use the ONNX file that it was made from.",
}
_CONVERTERS = {"torch": "torch", "onnxscript": "onnxscript"}
# In ONNX's encoding, this stands before the name of a file that holds weights.
_LOCATION = b"\n\x08location\x12"
CHANGED = "the model's file changed while it was in use"
_TRIES_TO_LOAD = 3
_CHUNK = 2**23
_LONGEST_NAME = 4096


class Content(NamedTuple):
    """The digest of a model's file with its weights, and how those files stood just before."""

    digest: str
    stamps: dict[str, object]

    def has_changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())


def _stamp(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


class ModelFile(NamedTuple):
    path: str
    name: str | None
    shapes: Shapes

    @classmethod
    def named(cls, written: str, shapes: Shapes) -> "ModelFile":
        """Raises ConfigError for what cannot be a model."""
        found = re.fullmatch(r"(?is)(.*\.py):([^/\\]+)", written)
        model = cls(found[1], found[2], shapes) if found else cls(written, None, shapes)
        if not os.path.isfile(model.path):
            cause = "this is a folder" if os.path.isdir(model.path) else "there is no such file"
            raise model.placed(refusal("unreadable-file", cause))
        if model.suffix not in _SUFFIXES:
            message = (
                "a model is FILE.onnx, FILE.pt2, FILE.json or FILE.py[:NAME], and this is none"
            )
            hint = _WAYS_TO_ONNX.get(model.suffix, "Export it to ONNX from its framework.")
            raise model.placed(refusal("bad-model", message, hint))
        if shapes and model.suffix not in EXPORTS:
            raise model.placed(refusal("bad-shape", "--shape is only for ONNX and .pt2 models"))
        return model

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.path)[1].lower()

    def placed(self, error: ConfigError) -> ConfigError:
        return ConfigError(replace(finding, file=self.path) for finding in error.findings)

    def stated(self, digest: str) -> ModelStamp:
        """For the manifest."""
        name = ":".join(filter(None, [os.path.basename(self.path), self.name]))
        return ModelStamp(name=name, digest=digest)

    def imported_as(self, digest: str) -> str:
        """A text that changes with all that shapes the imported module."""
        converters = versions_of(_CONVERTERS) if self.suffix == ".pt2" else None
        return json.dumps([self.stated(digest), self.shapes, converters], sort_keys=True)

    def content(self) -> Content | None:
        """None for Python, where only running the file shows what it reads."""
        if self.suffix == ".py":
            return None
        digest, stamps = hashlib.sha256(), {self.path: _stamp(self.path)}
        weights: set[str] = set()
        try:
            with open(self.path, "rb") as file:
                tail = b""
                while chunk := file.read(_CHUNK):
                    digest.update(chunk)
                    weights.update(_locations(tail + chunk[:_LONGEST_NAME]), _locations(chunk))
                    tail = chunk[-_LONGEST_NAME:]
        except OSError as error:
            raise self.placed(
                refusal("unreadable-file", f"cannot read it: {error.strerror}")
            ) from None
        for name in sorted(weights):
            path = os.path.join(os.path.dirname(self.path), name)
            stamps[path] = _stamp(path)
            digest.update(file_digest(path).encode() if os.path.isfile(path) else b"")
        return Content(digest.hexdigest(), stamps)

    def load_settled(self, content: Content | None) -> tuple[Any, Content | None]:
        """The module, and the content that it was loaded from, which may be newer than this."""
        for _ in range(_TRIES_TO_LOAD):
            mod = self.load()
            if not content or not content.has_changed():
                return mod, content
            del mod
            content = self.content()
        raise self.placed(refusal("unreadable-file", CHANGED, "Build it once it is written."))

    def load(self) -> Any:
        """This imports TVM, and may crash it."""
        try:
            if self.suffix == ".onnx":
                return from_onnx(self.path, self.shapes)
            if self.suffix == ".pt2":
                return pytorch.from_pt2(self.path, self.shapes)
            if self.suffix == ".json":
                return saved.from_json(self.path)
            return saved.from_python(self.path, self.name)
        except ConfigError as error:
            raise self.placed(error) from error
        except ImportError as error:
            hint = "Or install tvmreg with its extra [build]."
            raise refusal("missing-tool", str(error), hint) from error


def _locations(data: bytes) -> Iterator[str]:
    """Importing onnx and parsing would take longer than all else when nothing has changed."""
    index = data.find(_LOCATION)
    while index >= 0:
        start = index + len(_LOCATION)
        low, high = data[start : start + 2].ljust(2, b"\0")
        # The name's length has seven bits in a byte, and the eighth says that another follows.
        length, start = (low, start + 1) if low < 128 else (low - 128 + 128 * high, start + 2)
        name = data[start : start + length]
        if b"\0" not in name:
            yield os.fsdecode(name)
        index = data.find(_LOCATION, start)
