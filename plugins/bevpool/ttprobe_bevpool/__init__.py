"""A BEVPoolv2 kernel for Tensix, the geometry that feeds it, and its probe."""
