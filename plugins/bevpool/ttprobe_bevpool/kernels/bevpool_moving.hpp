// What the data movement of senders and of receivers has in common.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "bevpool_plan.hpp"

namespace bevpool {

constexpr bool IS_WRITER = get_compile_time_arg_val(0);
constexpr auto SOURCE_LAYOUT = TensorAccessorArgs<1>();
constexpr auto OUT_LAYOUT = TensorAccessorArgs<SOURCE_LAYOUT.next_compile_time_args_offset()>();

inline volatile tt_l1_ptr uint32_t* counter(uint32_t semaphore) {
    return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(semaphore));
}

}  // namespace bevpool
