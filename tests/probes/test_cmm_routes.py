"""Which bank serves which column of cmm_linear, and which cores send."""

import itertools

import pytest

from ttprobe_matmul import routes

GRIDS = list(itertools.product((1, 2, 8, 9, 10, 12, 13), (1, 3, 8), (7, 8, 12)))


@pytest.mark.parametrize(("n_cores", "block", "banks"), GRIDS)
def test_the_columns_blocks_fill_each_banks_row_once(n_cores, block, banks):
    shares = routes.divide(n_cores, block, range(banks))
    assert [sum(run.tiles for run in share.runs) for share in shares] == [block] * n_cores
    for bank in range(banks):
        runs = [run for share in shares for run in share.runs if run.bank == bank]
        tiles = sorted(run.first + tile for run in runs for tile in range(run.tiles))
        assert tiles == list(range(len(tiles)))


def test_ten_columns_load_eight_banks_evenly_and_two_are_relayed():
    shares = routes.divide(10, 8, list(routes.BLACKHOLE_READERS))
    columns = routes.relaying(shares, 6, routes.BLACKHOLE_READERS)
    assert [column.sources for column in columns] == [0, 0, 0, 0, 4] * 2
    assert [(column.relay_n, column.relay_first) for column in columns[5:9]] == [
        (9, 0),
        (9, 2),
        (9, 4),
        (9, 6),
    ]
    assert routes.relayed_tiles(shares) == 2


@pytest.mark.parametrize(("n_cores", "m_cores"), list(itertools.product((2, 9, 12), (2, 3, 6, 10))))
def test_no_core_sends_both_weights_and_activations(n_cores, m_cores):
    shares = routes.divide(n_cores, 8, list(routes.BLACKHOLE_READERS))
    for given in routes.reading(shares, m_cores), routes.relaying(shares, m_cores, routes.BLACKHOLE_READERS):
        columns, rows = routes.senders(given, m_cores)
        assert len(rows) == m_cores
        assert all(columns[n].sender_m != m for m, n in enumerate(rows))
