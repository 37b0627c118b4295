"""`probe tune`: searches a space that is too large to sweep."""
