"""Keeps TVM from importing PyTorch by itself, which costs each process of the tests seconds.

conftest.py puts this folder on PYTHONPATH. Any other code can still import PyTorch.
"""

import sys


class NoTorchForTvm:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "torch":
            return
        frame = sys._getframe(1)
        while frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        if frame.f_globals.get("__name__", "").partition(".")[0] in ("tvm", "tvm_ffi"):
            raise ModuleNotFoundError("The tests hide PyTorch from TVM", name=name)


sys.meta_path.insert(0, NoTorchForTvm)
