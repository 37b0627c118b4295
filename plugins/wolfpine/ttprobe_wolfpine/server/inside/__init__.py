"""Looks inside a launch, and changes none of its cycles."""
