"""Matmul probes, and the custom kernel that one of them sweeps."""
