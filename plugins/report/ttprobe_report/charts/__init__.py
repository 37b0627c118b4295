"""The charts of the HTML page. Importing a module of this package needs matplotlib."""
