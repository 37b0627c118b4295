// What the reader and the writer both do: fetch a work table, and gather source rows.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "bevpool_plan.hpp"

namespace bevpool {

constexpr auto TABLE_LAYOUT = TensorAccessorArgs<0>();
constexpr auto SOURCE_LAYOUT = TensorAccessorArgs<TABLE_LAYOUT.next_compile_time_args_offset()>();
constexpr auto OUT_LAYOUT = TensorAccessorArgs<SOURCE_LAYOUT.next_compile_time_args_offset()>();

inline uint32_t own_core() { return get_arg_val<uint32_t>(CORE_ARG_NUMBER); }

inline volatile tt_l1_ptr uint32_t* counter(uint32_t semaphore) {
    return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(semaphore));
}

// The table may be used after the next read barrier.
inline const uint32_t* start_reading_table(uint32_t buffer) {
    const uint32_t row_bytes = get_common_arg_val<uint32_t>(ARG_TABLE_BYTES), address = get_write_ptr(buffer);
    const auto tables = TensorAccessor(TABLE_LAYOUT, get_common_arg_val<uint32_t>(ARG_TABLE), row_bytes);
    noc_async_read(tables.get_noc_addr(own_core()), address, get_arg_val<uint32_t>(CORE_ARG_USED_BYTES));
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

inline uint64_t on_core(uint32_t core, uint32_t address) {
    const uint32_t columns = get_common_arg_val<uint32_t>(ARG_COLUMNS);
    const uint32_t x = get_common_arg_val<uint32_t>(ARG_NOC_PLACES + core % columns);
    return get_noc_addr(x, get_common_arg_val<uint32_t>(ARG_NOC_PLACES + columns + core / columns), address);
}

inline const uint32_t* gather(const uint32_t* pixels, uint32_t row) {
    const auto source = TensorAccessor(SOURCE_LAYOUT, get_common_arg_val<uint32_t>(ARG_SOURCE), SOURCE_ROW_BYTES);
    return for_each_listed(pixels, [&]([[maybe_unused]] uint32_t pixel) {
#ifndef BPK_NOGATHER
        noc_async_read<SOURCE_ROW_BYTES>(source.get_noc_addr(pixel), row, SOURCE_ROW_BYTES);
#endif
        row += SOURCE_ROW_BYTES;
    });
}

}  // namespace bevpool
