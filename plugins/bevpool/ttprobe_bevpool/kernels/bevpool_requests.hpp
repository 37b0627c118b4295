// Long lists of small NoC requests. The API sets a whole command up for each, and counts it; these set only the
// registers that differ from the last request's, in under half of the cycles.
#pragma once

#include <utility>

#include "api/dataflow/dataflow_api.h"
#include "bevpool_plan.hpp"

namespace bevpool {

// A table names a place as bytes from some base | core.
inline uint64_t address_of(uint32_t place, uint32_t base) {
    return uint64_t{place & 0xFFF} << NOC_ADDR_LOCAL_BITS | (base + (place >> 12));
}

template <uint32_t BUFFER>
struct Command {
    static void set(uint32_t field, uint32_t value) { NOC_CMD_BUF_WRITE_REG(noc_index, BUFFER, field, value); }

    static void await() {
        while (!noc_cmd_buf_ready(noc_index, BUFFER)) {
        }
    }

    // One request for each word, with the far end that `address_of_word` gives. That is worked out while the buffer's
    // status is on its way. `near` sets the near end.
    template <uint32_t FAR_OFFSET, uint32_t FAR_COORDINATE, typename Address, typename Near>
    static const uint32_t* send_each(const uint32_t* words, uint32_t count, const Address& address_of_word,
                                     const Near& near) {
        const uint32_t* const end = words + count;
        for (uint32_t word = *words; words < end;) {
            const uint32_t status = NOC_CMD_BUF_READ_REG(noc_index, BUFFER, NOC_CMD_CTRL);
            asm volatile("" : "+r"(word));  // the two hold the compiler to this order
            const uint64_t address = address_of_word(word);
            uint32_t offset = address, coordinate = address >> NOC_ADDR_COORD_SHIFT;
            word = *static_cast<const volatile uint32_t*>(++words);
            asm volatile("" : "+r"(offset), "+r"(coordinate));
            if (__builtin_expect(status != NOC_CTRL_STATUS_READY, false)) await();
            near();
            set(FAR_OFFSET, offset);
            set(FAR_COORDINATE, coordinate);
            set(NOC_CMD_CTRL, NOC_CTRL_SEND_REQ);
        }
        return end;
    }
};

using Read = Command<read_cmd_buf>;
using Write = Command<write_cmd_buf>;
using Signal = Command<write_at_cmd_buf>;

// Pages of a tensor, to successive rows.
template <uint32_t BYTES, typename Tensor>
inline void read_pages(const Tensor& tensor, const uint32_t* pages, uint32_t count, uint32_t row) {
    Read::await();
    Read::set(NOC_AT_LEN_BE, BYTES);
    Read::send_each<NOC_TARG_ADDR_LO, NOC_TARG_ADDR_COORDINATE>(
        pages, count, [&](uint32_t page) { return tensor.get_noc_addr(page); },
        [&] { Read::set(NOC_RET_ADDR_LO, std::exchange(row, row + BYTES)); });
    noc_async_read_inc_num_issued(count);
}

// For `write_rows` and `signal`, which are to make that many requests in all.
inline void prepare_sending(uint32_t writes, uint32_t signals) {
    static_assert(L1_ALIGNMENT == 16 && noc_mode == DM_DEDICATED_NOC);
    ncrisc_noc_write_set_state</*posted=*/false, /*one_packet=*/true>(noc_index, write_cmd_buf, 0, SLOT_BYTES);
    noc_nonposted_writes_num_issued[noc_index] += writes;
    noc_nonposted_writes_acked[noc_index] += writes;

    // Semaphores are aligned, so each is the first word of its 16 bytes.
    Signal::await();
    Signal::set(NOC_CTRL, NOC_CMD_AT | NOC_CMD_RESP_MARKED | NOC_CMD_VC_STATIC | NOC_CMD_STATIC_VC(0));
    Signal::set(NOC_AT_LEN_BE, NOC_AT_INS(NOC_AT_INS_INCR_GET) | NOC_AT_WRAP(31));
    Signal::set(NOC_AT_DATA, 1);
    Signal::set(NOC_TARG_ADDR_MID, 0);
    noc_nonposted_atomics_acked[noc_index] += signals;
}

// For the rows that follow.
inline void set_transaction(uint32_t id, uint32_t channel) {
    Write::set(NOC_PACKET_TAG, NOC_PACKET_TAG_TRANSACTION_ID(id));
    Write::set(NOC_CTRL,
               NOC_CMD_CPY | NOC_CMD_WR | NOC_CMD_RESP_MARKED | NOC_CMD_VC_STATIC | NOC_CMD_STATIC_VC(channel));
}

// Successive rows, to those places. It returns once the last has been taken, and so counts under its transaction id.
inline const uint32_t* write_rows(const uint32_t* places, uint32_t count, uint32_t row, uint32_t base) {
    places = Write::send_each<NOC_RET_ADDR_LO, NOC_RET_ADDR_COORDINATE>(
        places, count, [&](uint32_t place) { return address_of(place, base); },
        [&] { Write::set(NOC_TARG_ADDR_LO, std::exchange(row, row + SLOT_BYTES)); });
    Write::await();
    return places;
}

// Adds 1 to the semaphores in those places.
inline const uint32_t* signal(const uint32_t* places, uint32_t count, uint32_t base) {
    return Signal::send_each<NOC_TARG_ADDR_LO, NOC_TARG_ADDR_COORDINATE>(
        places, count, [&](uint32_t place) { return address_of(place, base); }, [] {});
}

}  // namespace bevpool
