"""The numerical verdict: whether outputs match their references, and if not, where."""

from ttprobe._measure.verdict.chips import disagreement
from ttprobe._measure.verdict.equality import differences
from ttprobe._measure.verdict.judging import Verdict, judge
from ttprobe._measure.verdict.output import Output, Shards

__all__ = ["Output", "Shards", "Verdict", "differences", "disagreement", "judge"]
