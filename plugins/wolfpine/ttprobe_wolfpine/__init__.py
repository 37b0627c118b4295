"""The `wolfpine` device. `device` runs in the supervisor, `session` in the worker, `server` beside it."""
