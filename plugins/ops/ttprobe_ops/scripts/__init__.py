"""Runs a user's script or test, unchanged, with a handler around its ops."""
