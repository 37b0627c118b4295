"""The RISC-V compiler that ttnn needs and its wheel lacks."""
