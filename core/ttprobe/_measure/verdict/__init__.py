"""The numerical verdict: whether outputs match their references, and if not, where."""

from ttprobe._measure.verdict.arithmetic import Step, arithmetic_of
from ttprobe._measure.verdict.chips import disagreement
from ttprobe._measure.verdict.equality import differences
from ttprobe._measure.verdict.judging import Verdict, judge
from ttprobe._measure.verdict.output import Output, Shards

__all__ = ["Output", "Shards", "Step", "Verdict", "arithmetic_of", "differences", "disagreement", "judge"]
