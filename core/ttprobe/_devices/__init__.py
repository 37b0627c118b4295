"""The bundled device plugins."""
