"""The five RISC-Vs of a core. This interpreter stands in for wolfpine's, which took most of the wall time."""
