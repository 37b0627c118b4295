// Fills the ring of weights where the columns outnumber DRAM's banks, as routes.py describes.
//
// On a source, SEM_RELAY counts the slots that the column without a bank has given back. On that column's
// sender, each of its bytes counts what one source has relayed.
#pragma once

#include "cmm_ring.hpp"

namespace cmm {

constexpr uint32_t RELAY_SLOTS = TRANSACTION_IDS / 2;  // as in plan.py
constexpr uint8_t RELAY_CHANNEL = 2;                   // a part that waits does not then hold up requests for DRAM
constexpr uint32_t PART_BYTES = get_named_compile_time_arg_val("relayed_tiles") * WEIGHT_TILE_BYTES;
// The blocks that need no leave. More could overflow a byte.
constexpr uint32_t FIRST_LEAVE = std::min({SLOTS, BLOCKS, uint32_t{255}});

// Reads one bank in order. Each row of it has a part of the other column's next block, and a block of our own.
class Bank {
public:
    static constexpr uint32_t K_TILES_IN_FLIGHT = 20;
    static constexpr uint32_t IN_FLIGHT = std::clamp<uint32_t>(K_TILES_IN_FLIGHT / KB, 3, RELAY_SLOTS - 1);
    static constexpr uint32_t FIRST_PART = RELAY_SLOTS - 1;  // its turn
    const uint32_t part_bytes = of_run(0, FIRST) * WEIGHT_TILE_BYTES;

    // Asks for the first part, which is in the last row.
    explicit Bank(uint32_t ring) : ring_(ring) {
        const uint64_t start = row_0(0);
        from_ = static_cast<uint32_t>(start);
        bank_ = start - from_;
        ask_for_part(FIRST_PART, from_ + (BLOCKS - 1) * ROW_BYTES);
    }

    void ask() {
        ask_for_part(asking_, from_);
        read<BLOCK_BYTES>(block_id(asking_), from_ + part_bytes, ring_ + slot_, BLOCK_BYTES);
        from_ += ROW_BYTES;
        slot_ = next_slot(slot_);
        asking_ = next(asking_);
    }

    // Rows take the ids and the places for parts in turn.
    static uint32_t next(uint32_t turn) { return turn == RELAY_SLOTS - 1 ? 0 : turn + 1; }
    static uint32_t block_id(uint32_t turn) { return 1 + turn; }
    static uint32_t part_id(uint32_t turn) { return 1 + RELAY_SLOTS + turn; }
    uint32_t part(uint32_t turn) const { return parts_ + turn * PART_BYTES; }

private:
    void ask_for_part(uint32_t turn, uint32_t from) const {
        if (part_bytes > 0) read<PART_BYTES>(part_id(turn), from, part(turn), part_bytes);
    }

    template <uint32_t MOST_BYTES>
    void read(uint32_t id, uint32_t from, uint32_t to, uint32_t bytes) const {
#ifdef CMM_NO_WEIGHT_READS
        return;
#endif
        noc_async_read_set_trid(id);
        if constexpr (MOST_BYTES <= NOC_MAX_BURST_SIZE) {
            ncrisc_noc_fast_read(noc_index, read_cmd_buf, bank_ | from, to, bytes);  // the buffer is known free
        } else {
            noc_async_read(bank_ | from, to, bytes);
        }
    }

    const uint32_t ring_, parts_ = get_write_ptr(CB_RELAY);
    uint64_t bank_;
    uint32_t from_, asking_ = 0, slot_ = 0;
};

template <typename Chores>
inline void read_and_relay_blocks(const Chores& meanwhile) {
    const Ring ring;
    Bank bank(ring.start);
    bank.ask();
    const bool relays = bank.part_bytes > 0;
    const uint32_t n = of_column(own_n(), RELAY_N), increment = relays ? 1 << 8 * (n - own_n() - 1) : 0;
    const uint64_t target = on_core(of_column(n, SENDER_M), n, 0), signal = target | get_semaphore(SEM_RELAY);
    const uint32_t place = ring.start + of_column(own_n(), RELAY_FIRST) * WEIGHT_TILE_BYTES;
    const Counter leave = counter(SEM_RELAY);
    uint32_t asked = 1, allowed = FIRST_LEAVE - (FIRST_LEAVE < BLOCKS), landed = 0;
    ring.expect(asked);
    const auto may_ask = [&] {
        if (asked - landed == Bank::IN_FLIGHT) return false;
        if (asked < allowed) return true;
        if constexpr (FIRST_LEAVE == BLOCKS) return false;
        const uint32_t more = std::min(allowed + BATCH, BLOCKS);
        if (asked == BLOCKS || !ring.has_room_for(more - 1, landed)) return false;
        if (relays && latest(leave) + FIRST_LEAVE < std::min(more + 1, BLOCKS)) return false;
        allowed = more;
        return true;
    };
    // One turn for the first part alone, and then one for each row.
    uint32_t turn = Bank::FIRST_PART, slot = 0, parts = 0;
    for (; landed < BLOCKS; turn = Bank::next(turn), slot = next_slot(slot)) {
        do {
            if (may_ask()) {
                bank.ask();
                ring.expect(++asked);
            }
            meanwhile();
        } while (asked == landed || !has_landed(Bank::part_id(turn)));
        if (relays && parts < BLOCKS) {
            noc_async_writes_flushed();  // so the last part's place is free
            noc_async_write<PART_BYTES>(
                bank.part(turn), target | (place + slot), bank.part_bytes, noc_index, RELAY_CHANNEL);
            while (!noc_cmd_buf_ready(noc_index, write_cmd_buf)) {}  // or the signal could overtake it
            noc_semaphore_inc(signal, increment, noc_index, RELAY_CHANNEL);
        }
        if (parts++ == 0) continue;
        if (asked == landed + 1) wait_until_issued();  // else a later read has waited for it
        while (!has_landed(Bank::block_id(turn))) meanwhile();
        ring.push(++landed);
    }
}

// The senders of the columns just before this one write its blocks.
template <typename Chores>
inline void gather_blocks(const Chores& meanwhile) {
    const Ring ring;
    const Counter parts = counter(SEM_RELAY);
    const uint32_t sources = of_column(own_n(), SOURCES), ones = 0x01010101 >> 8 * (4 - sources);
    uint32_t allowed = FIRST_LEAVE;
    ring.expect(allowed);
    for (uint32_t landed = 0; landed < BLOCKS; meanwhile()) {
        const uint32_t ahead = latest(parts) - landed * ones;
        if (const bool some_byte_is_zero = (ahead - ones) & ~ahead & ones << 7; !some_byte_is_zero) {
            ring.push(++landed);
        } else if (
            FIRST_LEAVE < BLOCKS && allowed < BLOCKS && allowed + BATCH <= landed + FIRST_LEAVE &&
            ring.has_room_for(allowed + BATCH - 1, landed)) {
            for (uint32_t n = own_n() - sources; n < own_n(); ++n) {
                noc_semaphore_inc(on_core(of_column(n, SENDER_M), n, get_semaphore(SEM_RELAY)), BATCH);
            }
            ring.expect(allowed += BATCH);
        }
    }
}

}  // namespace cmm
