"""Result files: recording, reading, resuming and comparing."""
