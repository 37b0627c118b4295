import errno
import threading

import pytest

from ttprobe._contract.errors import NotReady
from ttprobe._contract.progress import Progress
from ttprobe_setup.sfpi.store import install_folder


def make_tool(scratch):
    (scratch / "tool").touch()
    return scratch


def test_an_interrupted_install_leaves_nothing(cache, progress):
    def interrupted(scratch):
        make_tool(scratch)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install_folder(cache / "thing", interrupted, progress)
    assert [path.name for path in cache.iterdir()] == [".thing.lock"]


def test_what_a_killed_install_left_is_not_installed(cache, progress):
    (cache / ".thing.partial" / "half").mkdir(parents=True)
    install_folder(cache / "thing", make_tool, progress)
    assert [path.name for path in (cache / "thing").iterdir()] == ["tool"]


def test_a_second_install_waits_for_the_first_and_takes_its_work(cache, progress):
    waiting, redone = threading.Event(), []

    class Waiting(Progress):
        def detail(self, text, *, lasting=False):
            waiting.set()

    second = threading.Thread(target=install_folder, args=[cache / "thing", redone.append, Waiting()])

    def first(scratch):
        second.start()
        assert waiting.wait(60)
        return make_tool(scratch)

    install_folder(cache / "thing", first, progress)
    second.join()
    assert not redone
    assert (cache / "thing" / "tool").exists()


def test_a_full_disk_names_the_mend(cache, progress):
    def fill(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(NotReady, match=r"No space left on device.*TTPROBE_CACHE"):
        install_folder(cache / "thing", fill, progress)


def test_a_cache_that_cannot_be_made_names_the_mend(cache, progress):
    cache.write_text("a file")
    with pytest.raises(NotReady, match=r"Cannot write to .*TTPROBE_CACHE"):
        install_folder(cache / "sfpi" / "thing", make_tool, progress)
