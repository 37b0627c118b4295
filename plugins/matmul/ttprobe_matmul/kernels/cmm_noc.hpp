// Addresses and multicasts for the data movement kernels of cmm_linear.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "cmm_plan.hpp"

namespace cmm {

using Counter = volatile tt_l1_ptr uint32_t*;

inline Counter counter(uint32_t semaphore) { return reinterpret_cast<Counter>(get_semaphore(semaphore)); }
inline uint32_t noc_of_m(uint32_t m) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_M + m); }
inline uint32_t noc_of_n(uint32_t n) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_N + n); }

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

// The data, and then the count that announces it: first in `own`, and from there in the others' `theirs`.
template <uint32_t OTHERS>
inline void multicast(uint64_t cores, uint32_t data, uint32_t bytes, Counter own, uint32_t theirs, uint32_t count) {
    noc_async_write_multicast(data, cores | data, bytes, OTHERS, /*linked=*/true);
    noc_async_writes_flushed();
    *own = count;
    while (*own < count) {}  // only reading it back proves that the store is in L1 before the NoC looks
    noc_semaphore_set_multicast(reinterpret_cast<uint32_t>(own), cores | get_semaphore(theirs), OTHERS);
}

}  // namespace cmm
