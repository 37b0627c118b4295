"""Downloads that give up on an unreachable host within seconds, and check what they get."""

from __future__ import annotations

import hashlib
import tempfile
import threading
from collections.abc import Iterator
from concurrent import futures
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ttprobe._contract.errors import NotReady
from ttprobe._contract.progress import Progress
from ttprobe._system.paths import writing_to_cache

if TYPE_CHECKING:
    from http.client import HTTPResponse

ANSWER_SECONDS = 8.0
STALL_SECONDS = 30.0


class Unreachable(NotReady):
    """The server did not hand the file over. `status` is its HTTP status, where it gave one."""

    def __init__(self, url: str, reason: str, status: int | None = None) -> None:
        super().__init__(f"Cannot download from {urlsplit(url).hostname}: {reason}.")
        self.status = status


def download(url: str, target: Path, sha256: str | None, progress: Progress) -> None:
    """Puts the file at `target` whole or not at all. With `sha256`, only a file that has that hash."""
    digest = hashlib.sha256()
    with (
        writing_to_cache(target.parent),
        tempfile.TemporaryDirectory(".partial", ".", target.parent) as folder,
    ):
        with (partial := Path(folder, target.name)).open("wb") as file:
            for chunk in _chunks(url):
                digest.update(chunk)
                file.write(chunk)
                progress.detail(f"{file.tell() / 1e6:.0f} MB")
        if sha256 is not None and digest.hexdigest() != sha256.lower():
            raise NotReady(
                f"{url} has sha256 {digest.hexdigest()}, not the published {sha256}, so it was not "
                "installed. Try again; if it happens again, a proxy may be changing the file."
            )
        partial.replace(target)


def _chunks(url: str) -> Iterator[bytes]:
    # Imported late: they take longer to load than the rest of the supervisor, and most runs fetch nothing.
    from http.client import HTTPException
    from urllib.error import HTTPError

    try:
        with _open(url) as response:
            while chunk := response.read(1 << 18):
                yield chunk
            if response.length:
                raise Unreachable(url, "the connection ended early")
    except HTTPError as error:
        error.close()
        raise Unreachable(url, f"it answered {error.code} {error.reason}", error.code) from None
    except (TimeoutError, futures.TimeoutError):
        raise Unreachable(url, "it did not answer in time") from None
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise Unreachable(url, getattr(cause, "strerror", None) or str(cause)) from None


def _open(url: str) -> HTTPResponse:
    """A socket's timeout covers neither the name lookup nor a host's several addresses; a thread's does."""
    from urllib.request import Request, build_opener

    request = Request(url, headers={"User-Agent": "ttprobe"})
    answer: futures.Future[HTTPResponse] = futures.Future()

    def ask() -> None:
        try:
            answer.set_result(build_opener().open(request, timeout=STALL_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer.result(ANSWER_SECONDS)
