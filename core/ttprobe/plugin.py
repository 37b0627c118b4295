"""What a device, an output format or an observer builds on. See docs/plugins.md."""

from ttprobe._device import Device, Session, Setup
from ttprobe._plugins import Format

__all__ = ["Device", "Format", "Session", "Setup"]
