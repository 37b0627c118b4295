"""Takes the host's name and the home folder out of data that is to be shared."""

from __future__ import annotations

import contextlib
import os
import platform
import pwd
import re
from typing import Any


def anonymous(data: Any) -> Any:
    homes = {os.path.expanduser("~")}
    with contextlib.suppress(KeyError):  # a container's user may have no entry
        homes.add(pwd.getpwuid(os.getuid()).pw_dir)
    homes = {form.rstrip("/") for home in homes for form in (home, os.path.realpath(home))}
    hosts = {platform.node(), platform.node().partition(".")[0]}
    changes = [
        (re.compile(before + re.escape(private) + "(?![A-Za-z0-9])", re.IGNORECASE), public)
        for before, privates, public in (("", homes, "~"), ("(?<![A-Za-z0-9])", hosts, "HOST"))
        for private in sorted(filter(None, privates), key=len, reverse=True)
    ]

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cleaned(item) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [cleaned(item) for item in value]
        if isinstance(value, str):
            for pattern, public in changes:
                value = pattern.sub(public, value)
        return value

    return cleaned(data)
