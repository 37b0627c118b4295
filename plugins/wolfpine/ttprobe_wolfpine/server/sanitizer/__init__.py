"""Checks each launch as it runs. docs/checks.md says what counts as a fault."""
