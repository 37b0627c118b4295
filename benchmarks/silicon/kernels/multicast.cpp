// Multicasts to a rectangle of cores on NoC 0, `count` times, and then waits for all of it.
#include "zone.h"

constexpr bool LINKED = get_compile_time_arg_val(0), TO_ITSELF_TOO = get_compile_time_arg_val(1);

FORCE_INLINE void issue(const Transfers& work, uint64_t rectangle, uint32_t receivers, bool linked) {
    if constexpr (TO_ITSELF_TOO) {
        noc_async_write_multicast_loopback_src(work.source, rectangle, work.bytes, receivers, linked);
    } else {
        noc_async_write_multicast(work.source, rectangle, work.bytes, receivers, linked);
    }
}

void kernel_main() {
    Transfers work;
    const uint32_t receivers = get_arg_val<uint32_t>(OWN_ARGUMENTS);
    const uint32_t from = get_arg_val<uint32_t>(OWN_ARGUMENTS + 1), to = get_arg_val<uint32_t>(OWN_ARGUMENTS + 2);
    const uint64_t rectangle = get_noc_multicast_addr(from >> 16, from & 0xFFFF, to >> 16, to & 0xFFFF, work.target);
    Zone zone;
    for (uint32_t left = work.count - LINKED; left; --left) issue(work, rectangle, receivers, LINKED);
    // The last of a linked series is not linked, which frees the path.
    if constexpr (LINKED) issue(work, rectangle, receivers, false);
    noc_async_write_barrier();
}
