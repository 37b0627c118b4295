"""An open ttnn device. These modules import ttnn, so only a worker imports them."""
