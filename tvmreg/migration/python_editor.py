"""Recording what to change in a Python module, and what to say of it."""

from dataclasses import replace

import libcst as cst
from libcst import matchers

from tvmreg.base.findings import ConfigError, Finding, first_error
from tvmreg.base.wording import sentences
from tvmreg.migration.converting import LEFT, WRONG_NUMBERS, Converted
from tvmreg.migration.edits import Changes, Edit, Remark
from tvmreg.migration.python_module import PythonModule


class Editor:
    def __init__(self, module: PythonModule) -> None:
        self._module = module
        self._replaced: set[cst.CSTNode] = set()
        self.changes = Changes()

    def can_replace(self, node: cst.CSTNode) -> bool:
        """Not if a comment would get lost, or if the new quotes might end an f-string."""
        for outer in self._module.ancestors(node):
            if isinstance(outer, cst.FormattedString) or outer in self._replaced:
                return False
        start, end = self._module.span(node)
        for comment in matchers.findall(node, matchers.Comment()):
            if start <= self._module.span(comment)[0] < end:
                return False
        return self._module.has_exact_span(node)

    def replace(self, node: cst.CSTNode, new: str) -> bool:
        """Replace the node, or else report it. Says whether it was replaced."""
        if not self.can_replace(node):
            self.leave(node, "this old target cannot be replaced in place", f"Write {new}")
            return False
        self._replaced.add(node)
        self.changes.edits.append(Edit(*self._module.span(node), new))
        return True

    def leave(self, node: cst.CSTNode, message: str, hint: str) -> None:
        self._say(node, Finding(LEFT, "error", message, hint))

    def leave_refused(self, node: cst.CSTNode, error: ConfigError) -> None:
        cause = first_error(error)
        message = sentences(f"{cause.path}:", cause.message) if cause.path else cause.message
        self.leave(node, message, cause.hint)

    def warn_of_rules(self, node: cst.CSTNode, converted: Converted) -> None:
        for repair in converted.repairs:
            self._say(node, replace(repair, severity="warning", hint="", repaired=False))
        for remark in converted.remarks:
            if remark.severity == "error" and remark.code in WRONG_NUMBERS:
                self.leave(node, f"this target gives wrong numbers: {remark.message}", remark.hint)
                continue
            hint = remark.hint
            if remark.repaired:
                hint = sentences(hint, "migrate makes no repair, so write that into the target.")
            self._say(node, replace(remark, severity="warning", hint=hint, repaired=False))

    def _say(self, node: cst.CSTNode, finding: Finding) -> None:
        self.changes.remarks.append(Remark(self._module.span(node)[0], finding))
