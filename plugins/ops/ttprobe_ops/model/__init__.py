"""`probe profile model.py`: a whole script, op by op. See docs/models.md.

`profiler` runs in the script's process and keeps a journal of its calls. `outcome` makes the record of that.
"""
