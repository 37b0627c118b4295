"""The mistakes: one change each to a bundled kernel, or to the template of `probe new --kernel`."""

from typing import NamedTuple


class Mistake(NamedTuple):
    file: str
    old: str
    new: str
    buffer: str | None = None
    """The buffer or semaphore that a right report may name, in place of the changed line."""
    harmless: str | None = None
    """Why the kernel is still right, if it is."""


def without(file, old, buffer=None, **more):
    return Mistake(file, old, ";", buffer, **more)


READ_A = "noc_async_read(a.get_noc_addr(tile), get_write_ptr(CB_A), get_tile_size(CB_A));"
READ_B = "noc_async_read(b.get_noc_addr(tile), get_write_ptr(CB_B), get_tile_size(CB_B));"
RESERVES = "cb_reserve_back(CB_A, 1);\n        cb_reserve_back(CB_B, 1);"
WAITS = "cb_wait_front(CB_A, 1);\n        cb_wait_front(CB_B, 1);"

TEMPLATE = {
    "no_read_barrier": without("reader.cpp", "noc_async_read_barrier();", "buffer 0"),
    "wrong_barrier": Mistake("reader.cpp", "noc_async_read_barrier", "noc_async_write_barrier", "buffer 0"),
    "no_push": without("reader.cpp", "cb_push_back(CB_B, 1);", "buffer 1"),
    "push_two": Mistake("reader.cpp", "cb_push_back(CB_A, 1)", "cb_push_back(CB_A, 2)", "buffer 0"),
    "no_reserve": Mistake("reader.cpp", RESERVES, "\n", "buffer 0"),
    "reserve_too_many": Mistake("reader.cpp", "cb_reserve_back(CB_B, 1)", "cb_reserve_back(CB_B, 3)"),
    "no_read": without("reader.cpp", READ_B, "buffer 1"),
    "last_read_skipped": Mistake("reader.cpp", READ_A, f"if (tile + 1 < TILES) {READ_A}", "buffer 0"),
    "half_read": Mistake(
        "reader.cpp", "get_write_ptr(CB_B), get_tile_size(CB_B)", "get_write_ptr(CB_B), 1024", "buffer 1"
    ),
    "long_read": Mistake(
        "reader.cpp", "get_write_ptr(CB_A), get_tile_size(CB_A)", "get_write_ptr(CB_A), 4096"
    ),
    "read_one_past": Mistake("reader.cpp", "a.get_noc_addr(tile)", "a.get_noc_addr(tile + 1)"),
    "read_misaligned": Mistake("reader.cpp", "b.get_noc_addr(tile)", "b.get_noc_addr(tile, 32)"),
    "read_pointer": Mistake("reader.cpp", "get_write_ptr(CB_A)", "get_read_ptr(CB_A)", "buffer 0"),
    "store_past_buffer": Mistake(
        "reader.cpp",
        "cb_push_back(CB_B, 1);",
        "*(volatile int*)(get_write_ptr(CB_B) + 4096) = 0; cb_push_back(CB_B, 1);",
    ),
    "no_wait": Mistake("compute.cpp", WAITS, "\n", "buffer 0"),
    "no_pop": without("compute.cpp", "cb_pop_front(CB_B, 1);", "buffer 1"),
    "pop_two": Mistake("compute.cpp", "cb_pop_front(CB_A, 1)", "cb_pop_front(CB_A, 2)", "buffer 0"),
    "no_pack": without("compute.cpp", "pack_tile(SUM, CB_OUT);", "buffer 16"),
    "extra_round": Mistake("compute.cpp", "tile < TILES", "tile <= TILES", "buffer 0"),
    "no_write_barrier": without("writer.cpp", "noc_async_write_barrier();", "buffer 16"),
    "write_one_past": Mistake("writer.cpp", "out.get_noc_addr(0)", "out.get_noc_addr(1)"),
    "wrong_buffer": Mistake("writer.cpp", "cb_wait_front(CB_OUT, 1)", "cb_wait_front(2, 1)"),
    "no_last_pop": without("writer.cpp", "cb_pop_front(CB_OUT, 1);", harmless="nothing is pushed after it"),
}

CMM = {
    "push_unlanded": Mistake("cmm_noc.hpp", " || !has_landed(landing_)", "", "buffer 1"),
    "slot_not_free": Mistake("cmm_ring.hpp", "SLOTS >= BLOCKS || block < SLOTS", "true", "buffer 1"),
    "ring_never_wraps": Mistake(
        "cmm_ring.hpp", "slot = next_slot(slot);", "slot += BLOCK_BYTES;", "buffer 1"
    ),
    "receiver_runs_ahead": Mistake(
        "cmm_writer.cpp", "latest(landed) == pushed", "latest(landed) + 1 == pushed", "buffer 1"
    ),
    "slot_never_freed": Mistake("cmm_writer.cpp", "own_m())), BATCH);", "own_m())), 0);", "semaphore"),
    "chunk_unlanded": Mistake(
        "cmm_writer.cpp",
        "if (chunks_.land())",
        "if (chunks_.landed < chunks_.issued && ++chunks_.landed)",
        "buffer 0",
    ),
    "sends_without_room": Mistake(
        "cmm_writer.cpp", "SLOTS >= BLOCKS || block < with_room_", "true", "buffer 1"
    ),
    "no_last_barrier": without("cmm_writer.cpp", "noc_async_write_barrier();", "cmm_noc.hpp"),
    "bias_one_past": Mistake("cmm_bias.hpp", "j < WIDTH", "j <= WIDTH", "cmm_bias.hpp"),
    "bias_unlanded": without("cmm_bias.hpp", "while (!has_landed(BIAS_ID)) {}", "buffer 2"),
    "weights_not_popped": without("cmm_compute.cpp", "cb_pop_front(CB_WEIGHTS, BLOCK_TILES);", "buffer 1"),
    "drops_a_block": Mistake(
        "cmm_compute.cpp", "products.multiply(block);", "if (done) products.multiply(block);"
    ),
}

BEVPOOL = {
    "no_gather_barrier": without("bevpool_sending.hpp", "noc_async_read_barrier();", "buffer 1"),
    "half_gathered": without(
        "bevpool_sending.hpp", "noc_semaphore_wait_min(counter(SEM_GATHERED), block + 1);", "buffer 1"
    ),
    "unacknowledged": Mistake(
        "bevpool_sending.hpp",
        "signalled < written && has_landed(signalled)",
        "signalled < written",
        "buffer 0",
    ),
    "no_atomic_barrier": without(
        "bevpool_sending.hpp", "noc_async_atomic_barrier();", "noc_async_atomic_barrier"
    ),
    "no_wave_wait": without(
        "bevpool_receiving.hpp", "noc_semaphore_wait(counter(wave++), word >> 16);", "buffer 0"
    ),
    "no_flush": without("bevpool_receiving.hpp", "noc_async_writes_flushed();", "buffer 5"),
    "no_last_barrier": without(
        "bevpool_receiving.hpp", "noc_async_write_barrier();", "noc_async_write_barrier"
    ),
    "no_release": without("bevpool_sums.hpp", "tile_regs_release();", "destination registers"),
}

MISTAKES = {
    f"{kernel}.{name}": mistake
    for kernel, mistakes in {"template": TEMPLATE, "cmm": CMM, "bevpool": BEVPOOL}.items()
    for name, mistake in mistakes.items()
}
