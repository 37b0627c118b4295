import hashlib
import socket

import pytest

from ttprobe._contract.errors import NotReady
from ttprobe._system import download as downloads
from ttprobe._system.download import Unreachable, download


@pytest.fixture
def read(tmp_path, progress):
    return lambda url: download(url, tmp_path / "file", None, progress)


def test_a_file_arrives_whole(server, tmp_path, progress):
    server.files["/file"] = body = bytes(range(256)) * 3000
    download(f"{server.url}/file", tmp_path / "file", hashlib.sha256(body).hexdigest(), progress)
    assert (tmp_path / "file").read_bytes() == body


def test_a_wrong_hash_is_not_taken_for_an_unreachable_host(server, tmp_path, progress):
    server.files["/file"] = b"changed"
    with pytest.raises(NotReady, match="not the published 00") as refusal:
        download(f"{server.url}/file", tmp_path / "file", "0" * 64, progress)
    assert not isinstance(refusal.value, Unreachable)


def test_a_silent_host_is_given_up(server, monkeypatch, read):
    monkeypatch.setattr(downloads, "ANSWER_SECONDS", 0.05)
    server.files["/file"] = lambda _: server.closing.wait()
    with pytest.raises(Unreachable, match="did not answer in time"):
        read(f"{server.url}/file")


def test_a_closed_port_is_unreachable(read):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match=r"127\.0\.0\.1: Connection refused"):
            read(f"http://127.0.0.1:{closed.getsockname()[1]}/")


def test_a_connection_that_ends_early_is_unreachable(server, read, tmp_path):
    server.files["/file"] = lambda to: to.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
    with pytest.raises(Unreachable, match="ended early"):
        read(f"{server.url}/file")
    assert list(tmp_path.iterdir()) == []
