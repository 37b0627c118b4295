"""Probes of what dispatching a program costs."""
