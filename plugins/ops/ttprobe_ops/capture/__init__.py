"""`probe capture`: runs a user's script, and writes its ops as a probe. See docs/capture.md.

`recording` runs in the script's process and keeps a journal. The command writes the probe from that, and
`replay` is what the probe imports.
"""

from __future__ import annotations

from typing import Any

from ttprobe import hookimpl


@hookimpl
def commands() -> list[Any]:
    from ttprobe_ops.capture.command import capture

    return [capture]
