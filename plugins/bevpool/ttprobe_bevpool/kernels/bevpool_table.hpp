// Fetches a data movement kernel's own work table.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "bevpool_plan.hpp"

namespace bevpool {

constexpr auto TABLE_LAYOUT = TensorAccessorArgs<0>();
constexpr auto TENSOR_LAYOUT = TensorAccessorArgs<TABLE_LAYOUT.next_compile_time_args_offset()>();

// The table may be used after the next read barrier.
inline const uint32_t* start_reading_table(uint32_t buffer) {
    const uint32_t row_bytes = get_common_arg_val<uint32_t>(ARG_ROW_BYTES), address = get_write_ptr(buffer);
    const auto tables = TensorAccessor(TABLE_LAYOUT, get_common_arg_val<uint32_t>(ARG_TABLE), row_bytes);
    const uint64_t row = tables.get_noc_addr(get_arg_val<uint32_t>(CORE_ARG_ROW));
    noc_async_read(row, address, get_arg_val<uint32_t>(CORE_ARG_USED_BYTES));
    return reinterpret_cast<const uint32_t*>(address);
}

// Loads each index a turn early, so that its way from L1 overlaps the work on the one before.
template <typename Action>
inline const uint32_t* for_each_listed(const uint32_t* list, const Action& action) {
    const uint32_t* const end = list + 1 + *list;
    for (uint32_t index = *++list; list < end;) {
        const uint32_t next = *static_cast<const volatile uint32_t*>(++list);  // a table ends in a spare word
        action(index);
        index = next;
    }
    return end;
}

// The NoC wrote behind the compiler's back.
inline void finish_reads() {
    noc_async_read_barrier();
    asm volatile("" ::: "memory");
}

}  // namespace bevpool
