"""The checks of one output, each with the words for its failure."""

from __future__ import annotations

import numpy as np

from ttprobe._measure.verdict.arithmetic import BFLOAT16_STEP
from ttprobe._measure.verdict.limits import DEFAULT_LIMITS
from ttprobe._measure.verdict.regions import wrong_regions
from ttprobe._measure.verdict.scan import NOISE_HEADROOM, Scan
from ttprobe._measure.verdict.variation import kept_variation

# Values that vary by less than this share of their mean lie around a large mean.
_NARROW = 0.1


def cause_of(scan: Scan) -> str | None:
    """The first check of the whole output that it fails."""
    figures, tolerance, limits, survey = scan.figures, scan.tolerance, scan.limits, scan.survey
    of_all = f"of {figures.elements:,} elements"
    if figures.non_finite:
        return f"NaN or inf does not match the reference in {figures.non_finite:,} {of_all}"
    if scan.form is None or tolerance.exact:
        rule = "integers compare exactly" if scan.form is None else "the tolerance is exact"
        return f"{figures.differing:,} {of_all} differ, and {rule}" if figures.differing else None
    if tolerance.max_ulp is not None and (ulps := np.ceil(figures.max_ulp)) > tolerance.max_ulp:
        return f"error of {ulps:.6g} ULP is over the limit of {float(tolerance.max_ulp):g}"
    if limits is None:
        return None

    rel_l2 = scan.judged_rel_l2()
    if scan.by_default and figures.rel_l2() > 0.999 and not scan.actual.any():
        return "the output is all zero and the reference is not"
    if rel_l2 == np.inf and not scan.expected.any():
        return "the reference is all zero and the output is not"
    if rel_l2 > limits.rel_l2:
        net = " beyond rounding" if scan.by_default and scan.form.coarse else ""
        return f"relative L2 error{net} of {_over(scan, rel_l2, 'rel_l2')}"
    if wrong := np.count_nonzero(scan.wrong):
        return f"{wrong:,} {of_all} off by over {_percent(limits.element)} of a typical value"
    if abs(survey.scale) > limits.scale:
        return f"scale error of {_over(scan, survey.scale, 'scale')}"
    if abs(survey.offset) > limits.offset:
        return f"offset error of {_over(scan, survey.offset, 'offset')}"
    return None


def local_cause_of(scan: Scan) -> str | None:
    """Under the default tolerance, a fault that the figures of the whole output dilute."""
    cause = _regions(scan) or _strays(scan) or _variation(scan)
    return cause and f"{cause} ({_override(scan)} this check)"


def raised_limit(scan: Scan) -> str | None:
    """A remark, if the output would fail the limits of its dtype."""
    if not (scan.by_default and scan.limits):
        return None
    usual, rel_l2 = DEFAULT_LIMITS[scan.output.dtype], scan.judged_rel_l2()
    survey = scan.survey
    if rel_l2 <= usual.rel_l2 and abs(survey.scale) <= usual.scale and abs(survey.offset) <= usual.offset:
        return None
    error = _percent(max(rel_l2, abs(survey.scale)))
    return f"an error of {error} passes because {scan.arithmetic.text} can cause it ({_override(scan)} that)"


def _regions(scan: Scan) -> str | None:
    if not (found := wrong_regions(scan)):
        return None
    scan.blamed = found.blamed
    noun = found.noun
    which = f"one {noun} is off by" if found.count == 1 else f"{found.count:,} {noun}s are off by up to"
    others = f"are off by {_percent(found.level)}" if found.level else "are exact"
    return f"{which} {_percent(found.error)}, where other {noun}s {others}"


def _strays(scan: Scan) -> str | None:
    """Single elements, in outputs where the usual share of a typical value is far too much."""
    survey, arithmetic = scan.survey, scan.arithmetic
    if scan.form is None or scan.form.coarse:
        return None
    # The inputs themselves may differ from the reference's, so most values must be exact.
    differing = scan.figures.differing / scan.wrong.size
    if arithmetic.selects and not survey.noise and differing < 0.45 * survey.live / survey.ref.size:
        limit, why = BFLOAT16_STEP, "a rounding step, though the call only picks or moves values"
    elif survey.variation < _NARROW and survey.live >= 32:
        grain = max(arithmetic.grain, 2.0 ** (1 - scan.form.bits))
        limit = max(3 * survey.variation, 4 * grain, NOISE_HEADROOM * survey.noise)
        why = f"{_percent(limit)}, where the reference varies by {_percent(survey.variation)} around its mean"
    else:
        return None
    if not scan.severity.max() > limit:
        return None
    np.greater(scan.severity, limit, out=scan.wrong)
    return f"{np.count_nonzero(scan.wrong):,} of {scan.wrong.size:,} elements off by over {why}"


def _variation(scan: Scan) -> str | None:
    if not (found := kept_variation(scan)):
        return None
    share, around = found
    return f"the output has {round(100 * share):,}% of the reference's variation around {around}"


def _over(scan: Scan, value: float, name: str) -> str:
    limit = getattr(scan.limits, name)
    text = f"{_percent(value)} is over the limit of {_percent(limit)}"
    if scan.by_default and limit != getattr(DEFAULT_LIMITS[scan.output.dtype], name):
        return f"{text} for {scan.arithmetic.text} ({_override(scan)} it)"
    if scan.by_default and abs(value) < 2 * scan.arithmetic.drift:
        return f"{text} (the call's long sums in bfloat16 can be that far off; try float32 sums)"
    return text


def _override(scan: Scan) -> str:
    return f'a tolerance such as "{_percent(DEFAULT_LIMITS[scan.output.dtype].rel_l2)}" overrides'


def _percent(share: float) -> str:
    percent = 100 * float(share)
    return f"{percent:,.0f}%" if 100 <= abs(percent) < 1e7 else f"{percent:.3g}%"
