"""Times a case's variants by replaying traces of two lengths, or eagerly where a call cannot be traced."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import ttnn

from ttprobe._measure import sampling
from ttprobe._measure.roofline import full_megahertz
from ttprobe._system.error_text import reason
from ttprobe._ttnn.clock import ClockWatch
from ttprobe._ttnn.in_worker import programs
from ttprobe._ttnn.in_worker.session import TtnnSession
from ttprobe._worker.recheck import recheck
from ttprobe._worker.trial import REPLAY, Reopen, Trial

_LONGEST = 2000
_LONGEST_EAGER = 200
_PILOT = 3
_FEWEST_CALLS = 32
"""A trace region that cannot hold this many calls of each variant is grown."""
_TOO_SMALL = re.compile(r"Creating trace buffers of size (\d+)B")
_REFUSED_IN_A_TRACE = re.compile(r"ttnn: .*\btrac(e|ing)\b", re.IGNORECASE)


class _Untraceable(Exception):
    pass


class TraceTimer:
    """Every variant must have run before: a capture cannot compile, and a replay may overwrite what is
    allocated after its capture."""

    def __init__(self, session: TtnnSession, policy: sampling.Policy, longest: int = _LONGEST) -> None:
        self._session = session
        self._device = session.handle
        self._policy = policy
        self._longest = longest
        self._room = self._region().total_bytes_free_per_bank * self._region().num_banks

    def measure(self, trials: Sequence[Trial]) -> dict[str, dict[str, Any]]:
        bytes_per_call = {}
        for trial in trials:
            with trial.attempt():
                bytes_per_call[trial.name] = self._check_replay(trial)
        longest = self._longest_that_fits(sum(size or 0 for size in bytes_per_call.values()))

        with contextlib.ExitStack() as traces:
            pairs, methods = {}, {}
            for trial in (trial for trial in trials if trial.name in bytes_per_call):
                with trial.attempt():
                    traced = bytes_per_call[trial.name] is not None
                    pairs[trial] = self._traced(trial, longest, traces) if traced else self._eager(trial)
                    methods[trial.name] = "trace" if traced else "eager"
            full = full_megahertz(self._session.target().arch)
            clocks = {trial.name: ClockWatch(self._policy.warmup_s) for trial in pairs}
            times = self._sample({trial: _watched(pair, clocks[trial.name]) for trial, pair in pairs.items()})

        # The timed traces wrote to memory that they did not hold, so they go before any output is read.
        for trial in (trial for trial in pairs if not trial.broken):
            burst = functools.partial(
                self._replayed if methods[trial.name] == "trace" else self._called, trial
            )
            with trial.attempt():
                recheck(trial, self._session, burst, pairs[trial].long, alone=len(trials) == 1)
        return {
            name: {**measured, "method": methods[name], **clocks[name].fields(full), **_profiler_state()}
            for name, measured in times.items()
        }

    def replay(self, trial: Trial, length: int, execute: Callable[[Any], None], *, alone: bool) -> str | None:
        unused = [execute]

        def burst(calls: int) -> contextlib.AbstractContextManager[Any]:
            return self._replayed(trial, calls, unused.pop() if unused else None)

        try:
            recheck(trial, self._session, burst, length, alone=alone, stage=REPLAY)
            if unused:
                with burst(length) as result:
                    self._session.spoil(result)
        except _Untraceable as why:
            return str(why)
        return None

    @contextlib.contextmanager
    def _replayed(
        self, trial: Trial, length: int, execute: Callable[[Any], None] | None = None
    ) -> Iterator[Any]:
        if os.environ.get("TT_METAL_SLOW_DISPATCH_MODE"):
            raise _Untraceable("TT_METAL_SLOW_DISPATCH_MODE is set")
        trial.reset()  # a capture runs nothing, and keeps the tensors that it finds
        self._session._note_buffers()
        with self._capture(trial, length) as (trace, result):
            if not trial.on_device(result):
                raise _Untraceable("it returns host data, whose making a replay would leave out")
            self._session.spoil(result)
            (execute or self._execute)(trace)
            yield result

    def _execute(self, trace: Any) -> None:
        ttnn.execute_trace(self._device, trace, cq_id=0, blocking=True)

    @contextlib.contextmanager
    def _called(self, trial: Trial, length: int) -> Iterator[Any]:
        def calls() -> Any:
            for _ in range(length - 1):
                trial.call()
            return trial.call()

        trial.reset()
        yield self._session.run(trial.name, calls)

    def _check_replay(self, trial: Trial) -> int | None:
        """Check what a replay of one call writes. Returns the trace's size; None if it is untraceable."""
        try:
            with self._replayed(trial, 1) as result:
                size = int(self._region().total_bytes_allocated_per_bank * self._region().num_banks)
                trial.check(result, REPLAY)
                self._session.spoil(result)
                return size
        except _Untraceable as why:
            trial.remark(f"cannot be traced, so a card times it eagerly, host time included: {why}")
            return None

    def _longest_that_fits(self, bytes_per_call: int) -> int:
        # A variant's short and long trace live together; twice the long one leaves room for padding too.
        needed = 2 * bytes_per_call * min(_FEWEST_CALLS, self._longest)
        if needed > self._room:
            raise _larger_region(needed)
        return min(self._longest, self._room // (2 * bytes_per_call)) if bytes_per_call else self._longest

    def _traced(self, trial: Trial, longest: int, traces: contextlib.ExitStack) -> sampling.Pair:
        with contextlib.ExitStack() as pilot:
            call_us = sampling.estimate_call_us(self._trace_pair(trial, (1, _PILOT), pilot))
        return self._trace_pair(trial, sampling.choose_lengths(call_us, longest, self._policy), traces)

    def _trace_pair(
        self, trial: Trial, lengths: tuple[int, int], traces: contextlib.ExitStack
    ) -> sampling.Pair:
        ids = {
            length: traces.enter_context(self._capture(trial, length, keep=False))[0] for length in lengths
        }
        return _pair(trial, lengths, lambda length: self._execute(ids[length]))

    def _eager(self, trial: Trial) -> sampling.Pair:
        def calls(length: int) -> None:
            with programs.at_no_cost():
                for _ in range(length):
                    trial.call()
            ttnn.synchronize_device(self._device)

        call_us = sampling.estimate_call_us(_pair(trial, (1, _PILOT), calls))
        return _pair(
            trial, sampling.choose_lengths(call_us, min(_LONGEST_EAGER, self._longest), self._policy), calls
        )

    def _sample(self, pairs: dict[Trial, sampling.Pair]) -> dict[str, dict[str, Any]]:
        while pairs:
            try:
                return sampling.measure({trial.name: pair for trial, pair in pairs.items()}, self._policy)
            except Exception:
                sound = {trial: pair for trial, pair in pairs.items() if not trial.broken}
                if len(sound) == len(pairs):
                    raise
                pairs = sound
        return {}

    @contextlib.contextmanager
    def _capture(self, trial: Trial, length: int, *, keep: bool = True) -> Iterator[tuple[Any, Any]]:
        """A trace of `length` calls, and with `keep` the last call's result. It is released on leaving."""
        result = refusal = None
        made = 0
        trace = ttnn.begin_trace_capture(self._device, cq_id=0)
        try:
            try:
                with _refusing_replays():
                    for _ in range(length):
                        result = None  # freed first, so that a long trace needs the L1 of one call
                        result = trial.call()
                        made += 1
            except RuntimeError as error:
                if not _REFUSED_IN_A_TRACE.match(refusal := reason(error)):
                    if made:
                        trial.remark(f"it raised on call {made + 1} of a trace, with no reset between calls")
                    raise
            finally:
                self._end_capture(trace)  # closing a device in the middle of a capture hangs
            if refusal:
                raise _Untraceable(refusal.partition(". trace id")[0].rstrip("."))
            if not keep:
                result = None
            yield trace, result
        finally:
            ttnn.release_trace(self._device, trace)

    def _end_capture(self, trace: Any) -> None:
        try:
            ttnn.end_trace_capture(self._device, trace, cq_id=0)
        except RuntimeError as error:
            # ttnn goes on counting the refused trace against the region, so only a new device will do.
            if needed := _TOO_SMALL.search(str(error)):
                raise _larger_region(max(int(needed[1]), self._room)) from None
            raise

    def _region(self) -> Any:
        return ttnn.get_memory_view(self._device, ttnn.BufferType.TRACE)


@contextlib.contextmanager
def _refusing_replays() -> Iterator[None]:
    """ttnn does not refuse a replay inside a capture, and the trace that comes of it is broken."""

    def refuse(*_: Any, **__: Any) -> None:
        raise _Untraceable("it replays a trace of its own")

    execute_trace, ttnn.execute_trace = ttnn.execute_trace, refuse
    try:
        yield
    finally:
        ttnn.execute_trace = execute_trace


def _pair(trial: Trial, lengths: tuple[int, int], run: Callable[[int], object]) -> sampling.Pair:
    def seconds(length: int) -> float:
        with trial.attempt(reraise=True):
            started = time.perf_counter()
            run(length)
            return time.perf_counter() - started

    return sampling.Pair(*lengths, seconds)


def _watched(pair: sampling.Pair, clock: ClockWatch) -> sampling.Pair:
    def run(length: int) -> float:
        seconds = pair.run(length)
        clock.read()
        return seconds

    return replace(pair, run=run)


def _profiler_state() -> dict[str, bool]:
    """ttnn's real-time profiler works in the dispatcher. It turns itself on where it can."""
    is_active = getattr(ttnn.device, "IsProgramRealtimeProfilerActive", None)
    return {"realtime_profiler": bool(is_active())} if is_active else {}


def _larger_region(needed: int) -> Reopen:
    size = max(64 << 20, 1 << (2 * needed - 1).bit_length())
    return Reopen({"trace_region_size": size}, f"its traces need a trace region of {size >> 20} MiB")
