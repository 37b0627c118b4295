// What the timed kernels share: their first arguments, and the count of cycles.
// Do not declare either as const: GCC then keeps it on the stack, and the timed loop grows.
#pragma once
#include "api/dataflow/dataflow_api.h"

struct Transfers {
    uint32_t source = get_arg_val<uint32_t>(0);
    uint32_t target = get_arg_val<uint32_t>(1);
    uint32_t bytes = get_arg_val<uint32_t>(2);
    uint32_t count = get_arg_val<uint32_t>(3);

    // The published kernels know their size when compiled, and so have no loop that splits it into packets.
    FORCE_INLINE Transfers() {
        if (bytes == 0 || bytes > NOC_MAX_BURST_SIZE || count == 0) __builtin_unreachable();
    }
};

constexpr uint32_t CLOCK_ARGUMENT = 4, OWN_ARGUMENTS = 5;

// The wall clock's ticks from here to the end of the scope go to this core's shard of the clock tensor.
class Zone {
    volatile tt_l1_ptr uint32_t* result;
    uint32_t start;

    static FORCE_INLINE uint32_t now() {
        asm volatile("" ::: "memory");
        const uint32_t ticks = get_timestamp_32b();
        asm volatile("" ::: "memory");
        return ticks;
    }

public:
    FORCE_INLINE Zone() :
        result(reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_arg_val<uint32_t>(CLOCK_ARGUMENT))), start(now()) {}
    FORCE_INLINE ~Zone() { *result = now() - start; }
};
