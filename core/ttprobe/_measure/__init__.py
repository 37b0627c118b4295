"""The verdict, the sampling of times and the roofline. None of it touches a device."""
