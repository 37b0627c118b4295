"""The machine: paths, installed packages, downloads, processes and the terminal."""
