"""Result files: recording, reading and resuming."""
