"""Views of result files. None needs a probe or ttnn."""
