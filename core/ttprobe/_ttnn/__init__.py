"""What all devices that run real ttnn share. Only `in_worker` imports ttnn."""
