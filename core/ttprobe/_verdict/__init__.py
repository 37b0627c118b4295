"""The numerical verdict: whether outputs match their references, and if not, where."""

from ttprobe._verdict.equality import differences
from ttprobe._verdict.judging import Verdict, judge
from ttprobe._verdict.output import Output, Shards

__all__ = ["Output", "Shards", "Verdict", "differences", "judge"]
