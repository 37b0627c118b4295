"""An example of an outside package. Keep this file free of imports: plugins must load without ttnn."""
