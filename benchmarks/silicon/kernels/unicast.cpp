// Reads from or writes to each peer in turn, `count` times, and then waits for all of it.
#include "zone.h"

constexpr bool READS = get_compile_time_arg_val(0), ONE_PEER = get_compile_time_arg_val(1);
constexpr uint32_t VIRTUAL_CHANNEL = 0;

FORCE_INLINE void issue(const Transfers& work, uint32_t peer) {
    const uint64_t remote = get_noc_addr(peer >> 16, peer & 0xFFFF, READS ? work.source : work.target);
    for (uint32_t left = work.count; left; --left) {
        if constexpr (READS) {
            noc_async_read(remote, work.target, work.bytes, noc_index, VIRTUAL_CHANNEL);
        } else {
            noc_async_write(work.source, remote, work.bytes, noc_index, VIRTUAL_CHANNEL);
        }
    }
}

void kernel_main() {
    Transfers work;
    const uint32_t peers = get_arg_val<uint32_t>(OWN_ARGUMENTS), first = get_arg_val<uint32_t>(OWN_ARGUMENTS + 1);
    Zone zone;
    if constexpr (ONE_PEER) {
        issue(work, first);
    } else {
        for (uint32_t i = 1; i <= peers; ++i) issue(work, get_arg_val<uint32_t>(OWN_ARGUMENTS + i));
    }
    READS ? noc_async_read_barrier() : noc_async_write_barrier();
}
