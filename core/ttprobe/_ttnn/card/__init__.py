"""The `card` device: finding cards, opening one and resetting it."""
