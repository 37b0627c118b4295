"""The `ttsim` devices, and the download of their library."""
