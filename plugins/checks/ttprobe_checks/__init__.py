"""Checks for every device that runs ttnn: guards around a call's memory, and ttnn's watcher."""
