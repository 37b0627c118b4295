"""What error each of ttnn's ops may make, on the inputs that it gets."""
