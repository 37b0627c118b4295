"""Its one argument is a `Request` as JSON."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from ttprobe_ops.capture.journal import Request
from ttprobe_ops.capture.recording.recorder import Recorder
from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.scripts.running import run

if __name__ == "__main__":
    request = Request(**json.loads(sys.argv[1]))
    journal = Journal(Path(request.folder))
    recorder = Recorder(journal, request)
    run(request, journal, recorder, lambda: recorder.has_read_back)
