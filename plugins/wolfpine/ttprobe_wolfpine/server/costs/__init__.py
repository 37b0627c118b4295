"""Corrections to what things cost in wolfpine 2.2. docs/simulator.md gives the reason for each."""
