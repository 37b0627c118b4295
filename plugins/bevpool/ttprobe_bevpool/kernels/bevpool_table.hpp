// Fetches a data movement kernel's own work table.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "bevpool_plan.hpp"

namespace bevpool {

constexpr auto TABLE_LAYOUT = TensorAccessorArgs<0>();

// The table may be used after the next read barrier.
inline const uint32_t* start_reading_table(uint32_t buffer) {
    const uint32_t bytes = get_common_arg_val<uint32_t>(ARG_TABLE_BYTES), address = get_write_ptr(buffer);
    const uint32_t columns = get_common_arg_val<uint32_t>(ARG_GRID_COLUMNS);
    const uint32_t core = get_absolute_logical_y() * columns + get_absolute_logical_x();
    const auto tables = TensorAccessor(TABLE_LAYOUT, get_common_arg_val<uint32_t>(ARG_TABLE), bytes);
    noc_async_read(tables.get_noc_addr(core), address, bytes);
    return reinterpret_cast<const uint32_t*>(address);
}

// The NoC wrote behind the compiler's back.
inline void finish_reads() {
    noc_async_read_barrier();
    asm volatile("" ::: "memory");
}

}  // namespace bevpool
