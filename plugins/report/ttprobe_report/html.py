"""Results as one HTML page that needs no network and runs no script."""

from __future__ import annotations

import importlib.util

from ttprobe import NotReady, Results


def render_html(results: Results) -> str:
    if missing := [name for name in ("matplotlib", "jinja2") if importlib.util.find_spec(name) is None]:
        needs = " and ".join(missing)
        raise NotReady(f"The HTML page needs {needs}. Install that with: pip install 'ttprobe[html]'")
    from ttprobe_report.page import page

    return page(results)
