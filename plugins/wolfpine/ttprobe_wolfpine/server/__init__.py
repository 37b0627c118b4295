"""The simulator's own process. Only this package imports wolfpine."""
