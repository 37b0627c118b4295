"""The `sim` device. `device` runs in the supervisor, and `session` in the worker, beside the simulator."""
