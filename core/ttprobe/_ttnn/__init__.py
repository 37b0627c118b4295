"""What all devices that run real ttnn share, the card and the mock. Only `in_worker` imports ttnn."""
