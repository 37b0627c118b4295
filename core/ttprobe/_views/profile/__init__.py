"""The views of a record's `ops` and `profile`."""
