// Addresses, multicasts and reads in flight, for the data movement kernels of cmm_linear.
#pragma once

#include <algorithm>

#include "api/dataflow/dataflow_api.h"
#include "cmm_plan.hpp"

namespace cmm {

using Counter = volatile tt_l1_ptr uint32_t*;

inline Counter counter(uint32_t semaphore) { return reinterpret_cast<Counter>(get_semaphore(semaphore)); }

inline uint32_t latest(Counter count) {
    invalidate_l1_cache();
    return *count;
}

// A word for each count that a sender multicasts, so that it need not wait for the last to leave.
inline Counter word_for(uint32_t count) {
    return reinterpret_cast<Counter>(get_write_ptr(CB_COUNTS) + count * L1_ALIGNMENT);
}

inline uint32_t noc_of_m(uint32_t m) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_M + m); }
inline uint32_t noc_of_n(uint32_t n) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_N + n); }

// The blocks that a sender has asked for. It gives itself no slots back, so that semaphore is spare.
inline Counter asked_for_count() { return counter(SEM_FREED + own_m()); }

inline uint64_t on_core(uint32_t m, uint32_t n, uint32_t address) {
    const uint32_t along_m = noc_of_m(m), along_n = noc_of_n(n);
    return TRANSPOSED ? get_noc_addr(along_m, along_n, address) : get_noc_addr(along_n, along_m, address);
}

// Address 0 on a rectangle of cores, from the corner that this kernel's NoC reaches first.
inline uint64_t on_cores(uint32_t from_m, uint32_t to_m, uint32_t from_n, uint32_t to_n) {
    const uint32_t m0 = noc_of_m(from_m), m1 = noc_of_m(to_m), n0 = noc_of_n(from_n), n1 = noc_of_n(to_n);
    return TRANSPOSED ? get_noc_multicast_addr(m0, n0, m1, n1, 0) : get_noc_multicast_addr(n0, m0, n1, m1, 0);
}

inline bool all_has_left() { return ncrisc_noc_nonposted_writes_sent(noc_index); }
inline bool all_has_arrived() { return ncrisc_noc_nonposted_writes_flushed(noc_index); }

// Multicasts data, each time followed by the count that announces it.
//
// Silicon can hang when a multicast finds its path held by another. So data and count are linked into one,
// activations and weights take different NoCs, and a path is taken only once the last on it is acknowledged.
// While it holds the path, a core may send nothing else on that NoC.
template <uint32_t OTHERS>
class Multicast {
public:
    Multicast(uint64_t cores, uint32_t semaphore) : cores_(cores), semaphore_(get_semaphore(semaphore)) {}

    bool holds_path() const { return holds_path_; }

    template <uint32_t MOST_BYTES>
    void send(uint32_t data, uint32_t bytes = MOST_BYTES) const {
        noc_async_write_multicast<MOST_BYTES>(data, cores_ | data, bytes, OTHERS, /*linked=*/true);
    }

    // The count goes by way of `word`, from which no earlier one may still have to leave. It takes the data's command
    // buffer, and so stays behind the data. Taking a path and waiting for it to clear cost more than the data does, so
    // the path is kept if more is sure to come.
    void announce(Counter word, uint32_t count, bool more_comes) {
        *word = count;
        holds_path_ = more_comes;
        while (*word != count) {}  // only reading it back proves that the store is in L1 before the NoC looks
        const auto from = reinterpret_cast<uint32_t>(word);
        noc_async_write_multicast<sizeof(count)>(from, cores_ | semaphore_, sizeof(count), OTHERS, more_comes);
    }

private:
    const uint64_t cores_;
    const uint32_t semaphore_;
    bool holds_path_ = false;
};

// Each piece in flight has its own transaction id, so that the oldest can land while newer ones travel.
constexpr uint32_t TRANSACTION_IDS = 14;  // writes count under 0, and the bias has the last

inline bool has_landed(uint32_t id) { return ncrisc_noc_read_with_transaction_id_flushed(noc_index, id); }

// Until then, the last read may not be counted under its id.
inline void wait_until_issued() {
    while (!noc_cmd_buf_ready(noc_index, read_cmd_buf)) {}
}

// An id's count of reads in flight has eight bits, and would wrap to what looks like none.
inline void wait_for_room_in(uint32_t id) {
    while (noc_available_transactions(noc_index, id) < NOC_MAX_TRANSACTION_ID_COUNT / 2) {}
}

class Pieces {
public:
    uint32_t issued = 0, landed = 0;

    uint32_t in_flight() const { return issued - landed; }
    void begin() const { noc_async_read_set_trid(issuing_); }

    void end() {
        wait_until_issued();
        ++issued;
        issuing_ = next(issuing_);
    }

    template <uint32_t READS>
    void wait_for_room() const {
        if constexpr (READS > NOC_MAX_TRANSACTION_ID_COUNT) wait_for_room_in(issuing_);
    }

    // Whether one more has landed.
    bool land() {
        if (landed == issued || !has_landed(landing_)) return false;
        ++landed;
        landing_ = next(landing_);
        return true;
    }

private:
    static uint32_t next(uint32_t id) { return id == TRANSACTION_IDS ? 1 : id + 1; }

    uint32_t issuing_ = 1, landing_ = 1;
};

}  // namespace cmm
