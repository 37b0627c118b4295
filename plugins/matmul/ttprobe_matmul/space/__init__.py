"""The program configs of `ttnn.linear` and `ttnn.matmul`, as arithmetic. Nothing here imports ttnn."""
