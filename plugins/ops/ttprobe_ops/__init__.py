"""A call op by op: the `ops` instrument, and `probe capture`."""
