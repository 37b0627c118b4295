"""One chip of a p300, opened by real ttnn on the mock in the environment that the card's worker gets."""

import os
import subprocess
import sys
from dataclasses import replace

from support.cards import bare_machine
from ttprobe._contract.device import Setup
from ttprobe._system.progress import StderrProgress
from ttprobe_card.device import Card
from ttprobe_mock import device as mock

OPEN = """
import os, ttnn
print("grid", ttnn.open_device(device_id=0).compute_with_storage_grid_size(), flush=True)
os._exit(0)
"""


def test_one_chip_of_a_p300_opens_though_the_user_has_set_the_whole_boxs_mesh(tmp_path, probe, monkeypatch):
    bare_machine(tmp_path, probe, monkeypatch).plug(0, "0000:01:00.0", tt_card_type="p300c")
    card = Card()
    card.prepare(sys.executable, StderrProgress())
    card.release_claims()
    whole = card.install.root / "tt_metal/fabric/mesh_graph_descriptors/p300_mesh_graph_descriptor.textproto"
    assert whole.is_file()
    monkeypatch.setenv("TT_MESH_GRAPH_DESC_PATH", str(whole))
    half = replace(mock.BOARDS["p150"], board_type="p300", type_code=0x46)
    (tmp_path / "chip.yaml").write_text(mock._descriptor_text(half))
    changed = {
        **os.environ,
        **card.environment(Setup(), tmp_path),
        "TT_VISIBLE_DEVICES": None,
        "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(tmp_path / "chip.yaml"),
    }
    environment = {name: value for name, value in changed.items() if value is not None}
    opened = subprocess.run(
        [sys.executable, "-c", OPEN], env=environment, capture_output=True, text=True, timeout=600
    )
    assert "grid 11-10" in opened.stdout, opened.stderr
