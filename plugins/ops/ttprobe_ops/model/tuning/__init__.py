"""`probe tune model.py`: other arguments for a script's costliest calls. See docs/models.md.

`command` runs the script as written, with `searcher` around its ops, and with the choices applied.
"""
