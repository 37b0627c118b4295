"""`probe compare`."""

from __future__ import annotations

import click

from ttprobe import UsageError
from ttprobe.commands import show
from ttprobe_report.compare.rules import DEFAULT_THRESHOLD
from ttprobe_report.parts import read_parts


@click.command("compare", context_settings={"allow_extra_args": True})
@click.argument("old", type=click.Path(readable=False))
@click.argument("new", type=click.Path(readable=False))
@click.option(
    "--threshold",
    default=f"{DEFAULT_THRESHOLD:.0%}",
    show_default=True,
    metavar="PERCENT",
    help="The change in a time, figure or measurement that counts.",
)
@click.option("--no-times", is_flag=True, help="Leave times and figures out, as between two devices.")
@click.option(
    "--format",
    "name",
    type=click.Choice(["table", "markdown", "md"], case_sensitive=False),
    default="table",
    metavar="FORMAT",
    help="table, or markdown for a pull request's comment.  [default: table]",
)
@click.pass_context
def command(ctx: click.Context, old: str, new: str, threshold: str, no_times: bool, name: str) -> None:
    """Say what is slower, less accurate or gone in NEW.

    OLD and NEW are each a result file, a folder of them, or a quoted glob. Exits 1 on a regression.
    """
    from ttprobe.views.terminal import terminal_style
    from ttprobe_report.compare.comment import render_comment
    from ttprobe_report.compare.matching import compare
    from ttprobe_report.compare.table import render_comparison

    if ctx.args:
        raise UsageError(
            f"compare takes two arguments and got {len(ctx.args) + 2}. For several files on a side, name "
            "their folder or quote the glob: probe compare 'old/*.jsonl' 'new/*.jsonl'."
        )
    fraction = _fraction(threshold)
    before, after = read_parts([old]), read_parts([new])
    if shared := {path.resolve() for path in before.paths} & {path.resolve() for path in after.paths}:
        after.warnings.append(f"{min(shared)} is on both sides, so it is compared with itself.")
    comparison = compare(before, after, fraction, times=not no_times)
    if name == "table":
        width, colour = terminal_style()
        show(render_comparison(comparison, width=width, colour=colour) + "\n")
    else:
        show(f"{render_comment(comparison)}\n".encode())
    if comparison.regressed:
        ctx.exit(1)
    if comparison.lacks_baseline:
        ctx.exit(2)


def _fraction(threshold: str) -> float:
    try:
        percent = float(threshold.strip().removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent < float("inf"):
        raise UsageError(
            f"--threshold takes a percentage of zero or more, such as 5%, and got {threshold!r}."
        )
    if 0 < percent < 1 and "%" not in threshold:
        raise UsageError(f"--threshold {threshold} is ambiguous. Write {percent:g}% or {percent * 100:g}%.")
    return percent / 100
