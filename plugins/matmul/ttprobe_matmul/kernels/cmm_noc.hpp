// Addresses and multicasts for the data movement kernels of cmm_linear.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "cmm_plan.hpp"

namespace cmm {

using Counter = volatile tt_l1_ptr uint32_t*;

inline Counter counter(uint32_t semaphore) { return reinterpret_cast<Counter>(get_semaphore(semaphore)); }
inline uint32_t noc_of_m(uint32_t m) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_M + m); }
inline uint32_t noc_of_n(uint32_t n) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_N + n); }

// The blocks that a sender has asked DRAM for. It gives itself no slots back, so that semaphore is spare.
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

// Silicon can hang when a multicast finds its path held by another. So data and count are linked into one,
// activations and weights take different NoCs, and each waits until the last on its path is acknowledged.
inline bool last_multicast_arrived() { return ncrisc_noc_nonposted_writes_flushed(noc_index); }

template <uint32_t OTHERS>
inline void multicast_data(uint64_t cores, uint32_t data, uint32_t bytes) {
    noc_async_write_multicast(data, cores | data, bytes, OTHERS, /*linked=*/true);
}

// The count that announces the data: first in `own`, and from there in the others' semaphore `theirs`. The
// last count must have left `own`. It takes the data's command buffer, and so stays behind the data.
template <uint32_t OTHERS>
inline void multicast_count(uint64_t cores, Counter own, uint32_t theirs, uint32_t count, bool more_follows) {
    *own = count;
    while (*own != count) {}  // only reading it back proves that the store is in L1 before the NoC looks
    const uint64_t there = cores | get_semaphore(theirs);
    noc_async_write_multicast(reinterpret_cast<uint32_t>(own), there, sizeof(count), OTHERS, more_follows);
}

inline bool all_has_left() { return ncrisc_noc_nonposted_writes_sent(noc_index); }

// Each piece in flight has its own transaction id, so that the oldest can land while newer ones travel.
constexpr uint32_t TRANSACTION_IDS = 13;  // writes count under 0, and the bias has the last two

class Pieces {
public:
    uint32_t issued = 0, landed = 0;

    uint32_t in_flight() const { return issued - landed; }
    void begin() const { noc_async_read_set_trid(issuing_); }

    void end() {
        while (!noc_cmd_buf_ready(noc_index, read_cmd_buf)) {}  // or its last read may not be counted yet
        ++issued;
        issuing_ = next(issuing_);
    }

    // An id's count of reads in flight has eight bits, and would wrap to what looks like none.
    template <uint32_t READS>
    void wait_for_room() const {
        if constexpr (READS > NOC_MAX_TRANSACTION_ID_COUNT) {
            while (noc_available_transactions(noc_index, issuing_) < NOC_MAX_TRANSACTION_ID_COUNT / 2) {}
        }
    }

    // Whether one more has landed.
    bool land() {
        if (landed == issued || !ncrisc_noc_read_with_transaction_id_flushed(noc_index, landing_)) return false;
        ++landed;
        landing_ = next(landing_);
        return true;
    }

private:
    static uint32_t next(uint32_t id) { return id == TRANSACTION_IDS ? 1 : id + 1; }

    uint32_t issuing_ = 1, landing_ = 1;
};

}  // namespace cmm
