"""`probe compare`: what changed between two sets of results. The rules are in docs/compare.md."""
