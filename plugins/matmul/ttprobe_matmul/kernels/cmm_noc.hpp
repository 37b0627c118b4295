// Addresses for the data movement kernels of cmm_linear.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "cmm_plan.hpp"

namespace cmm {

using Counter = volatile tt_l1_ptr uint32_t*;

inline Counter counter(uint32_t semaphore) { return reinterpret_cast<Counter>(get_semaphore(semaphore)); }
inline uint32_t noc_of_m(uint32_t m) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_M + m); }
inline uint32_t noc_of_n(uint32_t n) { return get_common_arg_val<uint32_t>(ARG_NOC_OF_N + n); }

inline uint64_t on_core(uint32_t m, uint32_t n, uint32_t address) {
    return TRANSPOSED ? get_noc_addr(noc_of_m(m), noc_of_n(n), address) : get_noc_addr(noc_of_n(n), noc_of_m(m), address);
}

// Address 0 on a rectangle of cores. NoC 1 runs backwards, so the rectangle starts at its last core.
inline uint64_t on_cores(uint32_t first_m, uint32_t last_m, uint32_t first_n, uint32_t last_n) {
    const uint32_t m0 = noc_of_m(last_m), m1 = noc_of_m(first_m), n0 = noc_of_n(last_n), n1 = noc_of_n(first_n);
    return TRANSPOSED ? get_noc_multicast_addr(m0, n0, m1, n1, 0) : get_noc_multicast_addr(n0, m0, n1, m1, 0);
}

}  // namespace cmm
