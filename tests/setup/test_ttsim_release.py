import hashlib
import json
import platform

import pytest

from ttprobe._contract.errors import NotReady, UsageError
from ttprobe_ttsim import release
from ttprobe_ttsim.release import PINNED_TAG, download_ttsim, find_ttsim

DIGEST = f"sha256:{hashlib.sha256(b'library').hexdigest()}"


@pytest.fixture(autouse=True)
def github(server, monkeypatch):
    monkeypatch.setattr(release, "RELEASE_API", f"{server.url}/api")
    monkeypatch.setattr(release, "RELEASES", server.url)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")


def publish(server, name="libttsim_bh.so", digest=DIGEST):
    server.files[f"/api/{PINNED_TAG}"] = json.dumps({"assets": [{"name": name, "digest": digest}]}).encode()
    server.files[f"/download/{PINNED_TAG}/{name}"] = b"library"


def test_the_release_is_downloaded_once(server, progress):
    publish(server)
    assert find_ttsim() is None
    library = download_ttsim(progress)
    server.files.clear()
    assert library.read_bytes() == b"library"
    assert find_ttsim() == download_ttsim(progress) == library
    assert find_ttsim("wh") is None


def test_arm_gets_its_own_library(server, progress, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    publish(server, "libttsim_wh_aarch64.so")
    assert download_ttsim(progress, "wh").name == "libttsim_wh_aarch64.so"


@pytest.mark.parametrize(
    ("published", "cause"),
    [
        ({"digest": "sha256:" + "0" * 64}, "not the published"),
        ({"digest": None}, "no sha256 to check"),
        ({"name": "libttsim_wh.so"}, r"has no libttsim_bh\.so"),
    ],
)
def test_what_cannot_be_verified_is_not_installed(server, progress, published, cause):
    publish(server, **published)
    with pytest.raises(NotReady, match=cause):
        download_ttsim(progress)
    assert find_ttsim() is None


def test_an_unknown_tag_is_named(progress):
    with pytest.raises(NotReady, match="has no release v0"):
        download_ttsim(progress, tag="v0")


def test_a_proxys_page_leads_to_the_way_by_hand(server, progress):
    server.files[f"/api/{PINNED_TAG}"] = b"<html>Log in</html>"
    with pytest.raises(NotReady, match=r"another way.*put it at .*libttsim_bh\.so"):
        download_ttsim(progress)


@pytest.mark.parametrize(
    ("arch", "tag", "cause"), [("BH", "v1", "Choose from: bh, wh"), ("bh", "../v1", "not a release")]
)
def test_a_wrong_name_is_refused(arch, tag, cause):
    with pytest.raises(UsageError, match=cause):
        find_ttsim(arch, tag)
