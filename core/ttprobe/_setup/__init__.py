"""Finds ttnn, and fetches what it needs beside it."""
