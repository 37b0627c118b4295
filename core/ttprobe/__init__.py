"""Kernel probes for Tenstorrent accelerators."""
