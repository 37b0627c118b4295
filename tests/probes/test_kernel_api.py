"""What a ttnn's headers offer, and what cmm does about it. Importing ttnn is slow."""

import importlib

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def api():
    module = importlib.import_module("ttprobe.tt._kernel_api")
    module._names.cache_clear()
    yield module
    module._names.cache_clear()


def test_the_tested_ttnn_needs_no_former_name(api):
    assert importlib.import_module("ttprobe_matmul.cmm")._former_names() == {}
    assert not api.has_compute_api("copy_ini")


def test_cmm_calls_functions_by_the_names_that_ttnn_0_75_has(api, tmp_path, monkeypatch):
    monkeypatch.setenv("TT_METAL_RUNTIME_ROOT", str(tmp_path))
    (folder := tmp_path / "tt_metal/hw/inc/api/compute").mkdir(parents=True)
    with pytest.raises(FileNotFoundError, match="no headers"):
        api.has_compute_api("copy_init")
    former = {"copy_init": "copy_tile_to_dst_init_short"}
    # As in 0.75, a comment has a name before any code does.
    declarations = "".join(f"ALWI void {name}(uint32_t cb);\n" for name in former.values())
    (folder / "all.h").write_text(f"/**\n * `copy_init`\n */\n// copy_block()\n{declarations}")
    assert importlib.import_module("ttprobe_matmul.cmm")._former_names() == former
