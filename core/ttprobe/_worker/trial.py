"""One variant of one case, while it is checked and timed."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttprobe._contract.errors import ContractError
from ttprobe._contract.nouns import Skip, Variant
from ttprobe._contract.precision import Precision
from ttprobe._contract.records import OutputRecord
from ttprobe._contract.statuses import Status
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict import Output, Verdict, differences, disagreement, judge
from ttprobe._measure.verdict.model import only_moves
from ttprobe._system.error_text import describe, exit_if_hung
from ttprobe._worker import outputs
from ttprobe._worker.dtypes import coarser, dtype_name, wanted_dtypes, wrong_dtype
from ttprobe._worker.findings import Findings
from ttprobe._worker.precision import recording

FIRST_CALL = "first call"
REPLAY = "trace replay"


class Reopen(BaseException):
    """The case must start again on a device opened with other options. No probe's `except` may catch it."""

    def __init__(self, options: dict[str, Any], why: str) -> None:
        super().__init__(why)
        self.options = options


class Trial:
    def __init__(
        self,
        name: str,
        index: int,
        variant: Variant,
        tolerance: Tolerance,
        announce: Callable[[str], None],
        root: Path | None,
    ) -> None:
        self.name = name
        self.index = index
        self.variant = variant
        self.tolerance = tolerance
        self.dtypes = wanted_dtypes(variant.dtype)
        self.ops: list[Precision | None] | None = None
        """Of the first call, where the session can see them."""
        self.expected: list[Any] | None = None
        self.outputs: list[Output] = []
        """Of the first check that failed, else of the first call."""
        self.later_outputs: tuple[str, list[Output]] | None = None
        """With `same_as`, the stage and outputs of the first later check that differed."""
        self.verdict: Verdict | None = None
        self.broken: tuple[Status, str] | None = None
        """The status and message of a variant that raised."""
        self.remarks: list[str] = []
        self.tensors: Any = None
        self.undoings: list[Callable[[], object]] = []
        """They put back what a call damaged. The case's trials share the list."""
        self.findings = Findings()
        self.metrics: dict[str, Any] = {}
        self.output_forms: list[OutputRecord] = []
        """Where nothing is computed, and so there are no `outputs`."""
        self._failed_at: str | None = None
        self._announce = announce
        self._root = root

    @contextlib.contextmanager
    def attempt(self, *, reraise: bool = False) -> Iterator[None]:
        """Work on this variant: a crash or hang is put down to it, and an exception ends it alone."""
        self._announce(self.name)
        try:
            yield
        except (Exception, SystemExit) as error:
            # Only text is kept: a stored exception would keep its frames' tensors on the device.
            self.broken = self.broken or status_of(error, self._root)
            if reraise:
                raise

    def call(self) -> Any:
        if self.ops is not None or self.expected is None:
            return self.variant.call()
        with recording() as ops:
            result = self.variant.call()
        # Between the device and a result on the host, there may be work that is no op.
        on_host = any(hasattr(leaf, "dtype") and not outputs.is_ttnn(leaf) for leaf in outputs.leaves(result))
        self.ops = [*ops, None] if on_host and only_moves(ops) else ops
        return result

    def reset(self) -> None:
        for undo in reversed(self.undoings):
            undo()
        if self.variant.reset:
            self.variant.reset()

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def on_device(self, result: Any) -> bool:
        return all(outputs.is_ttnn(leaf) and leaf.device() is not None for leaf in outputs.leaves(result))

    def read_back(self, result: Any) -> Any:
        readback: Callable[..., Any] | None = self.variant.readback
        if readback is None:
            return result
        return readback() if _takes_nothing(readback) else readback(result)

    def check(self, result: Any, stage: str) -> Any:
        """Judge one call's result, and return it as host tensors."""
        returned = [dtype_name(leaf.dtype) for leaf in outputs.leaves(result) if outputs.is_ttnn(leaf)]
        with recording(stage == FIRST_CALL and self.expected is not None) as later:
            result = self.read_back(result)
        if computing := [op for op in later if op is None or not op.exact]:
            self.ops = [*(self.ops or [None]), *computing]
        if self.expected is None and not self._holds_tensors(result):
            return result
        tensors = outputs.leaves(result)
        if not tensors:
            raise ContractError(
                "The call returned nothing to check. Return its output, or give the Variant a readback."
            )
        references = itertools.chain(self.expected or (), itertools.repeat(None))
        read = [outputs.read(*pair, self.ops or ()) for pair in zip(tensors, references, strict=False)]
        on_host, found = [host for host, _ in read], [output for _, output in read]
        dissent = disagreement(found)
        if stage == FIRST_CALL:
            self.outputs = found
        already_judged = stage != FIRST_CALL and (
            self._failed_at or not (dissent or differences(found, self.outputs))
        )
        if stage != FIRST_CALL and not already_judged and self.tolerance.same_as:
            self.later_outputs = self.later_outputs or (stage, found)
        # A readback's host tensors no longer show what the device held.
        is_hidden = len(returned) == len(found) and not any(map(outputs.is_ttnn, tensors))
        misfit = wrong_dtype(self.dtypes, returned if is_hidden else [output.dtype for output in found])
        if (self.expected is not None or dissent or misfit) and not already_judged:
            judged = found
            if is_hidden and self.tolerance.is_default:
                judged = [
                    replace(each, dtype=coarser(each.dtype, own))
                    for each, own in zip(found, returned, strict=True)
                ]
            verdict = (
                Verdict(False, message=dissent)
                if self.expected is None
                else judge(judged, self.expected, self.tolerance, self.ops or ())
            )
            if misfit:
                verdict = replace(
                    verdict, passed=False, message="; ".join(filter(None, [misfit, verdict.message]))
                )
            elif verdict.remark:
                self.remark(verdict.remark)
            if self.verdict is None or not verdict.passed:
                self.verdict = verdict
            if not verdict.passed:
                self._failed_at, self.outputs = stage, found
        return tuple(on_host) if isinstance(result, (tuple, list)) else on_host[0]

    def wrongness(self) -> str | None:
        """Why the output is out of tolerance, if it is."""
        if self.verdict is None or self.verdict.passed:
            return None
        if self._failed_at == FIRST_CALL:
            return self.verdict.message
        could_be_in_place = self._failed_at in ("second call", REPLAY) and not self.variant.reset
        hint = " (an op that works in place needs a Variant with reset)" if could_be_in_place else ""
        return f"right on the first call, wrong on the {self._failed_at}{hint}: {self.verdict.message}"

    @staticmethod
    def _holds_tensors(result: Any) -> bool:
        tensors = outputs.leaves(result)
        return bool(tensors) and all(hasattr(tensor, "dtype") for tensor in tensors)


def status_of(error: BaseException, root: Path | None) -> tuple[Status, str]:
    if isinstance(error, Skip):
        return "skip", " ".join(str(error).split())
    exit_if_hung(error)
    return "error", describe(error, root)


def _takes_nothing(function: Callable[..., Any]) -> bool:
    is_python = inspect.isfunction(function) or inspect.ismethod(function)
    return is_python and not inspect.signature(function).parameters
