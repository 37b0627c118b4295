"""The worker process: the only one that imports a probe, torch or ttnn."""
