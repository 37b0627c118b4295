import pytest

pytest.register_assert_rewrite("support")

from support.cli import Cli  # noqa: E402


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files that use a device go first, so that the quick ones fill in at the end of a parallel run."""
    long = {item.path for item in items if item.get_closest_marker("device")}
    items.sort(key=lambda item: item.path not in long)


@pytest.fixture
def probe(tmp_path):
    """The real command line: see `support.cli.Cli`."""
    cli = Cli(tmp_path)
    yield cli
    cli.close()


@pytest.fixture(scope="module")
def module_probe(tmp_path_factory):
    """As `probe`, for a run that several tests of a module look at."""
    cli = Cli(tmp_path_factory.mktemp("probe"))
    yield cli
    cli.close()
