"""The `card` device: finding cards, opening one, resetting it, and its kernel profiler."""
