"""The nouns, hooks, records and messages that every layer shares. It imports no other layer."""
