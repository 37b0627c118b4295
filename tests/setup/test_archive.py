import io
import tarfile

import pytest

from ttprobe._contract.errors import NotReady
from ttprobe_setup.sfpi.archive import unpack_folder


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, link
            tar.addfile(member)
    return io.BytesIO(stream.getvalue())


def test_only_the_named_folder_is_unpacked_with_its_links(tmp_path):
    stream = archive(
        ("./sfpi/gcc", tarfile.REGTYPE, ""),
        ("./sfpi/bin/cc", tarfile.SYMTYPE, "../gcc"),
        ("./sfpi/g++", tarfile.LNKTYPE, "./sfpi/gcc"),
        ("./sfpi-notes", tarfile.REGTYPE, ""),
    )
    folder = unpack_folder(stream, "sfpi", tmp_path)
    assert list(tmp_path.iterdir()) == [folder]
    assert (folder / "bin/cc").samefile(folder / "g++")


@pytest.mark.parametrize(
    "member",
    [
        ("sfpi/../../outside", tarfile.REGTYPE, ""),
        ("sfpi/link", tarfile.SYMTYPE, "../../outside"),
        ("sfpi/link", tarfile.LNKTYPE, "../outside"),
        ("sfpi/pipe", tarfile.FIFOTYPE, ""),
    ],
)
def test_a_member_that_is_no_plain_part_of_the_folder_is_refused(tmp_path, member):
    with pytest.raises(NotReady, match="not a plain part of sfpi"):
        unpack_folder(archive(member), "sfpi", tmp_path / "scratch")
    assert not list(tmp_path.iterdir())


def test_an_archive_without_the_folder_is_refused(tmp_path):
    with pytest.raises(NotReady, match="has no sfpi folder"):
        unpack_folder(archive(("other/file", tarfile.REGTYPE, "")), "sfpi", tmp_path)
