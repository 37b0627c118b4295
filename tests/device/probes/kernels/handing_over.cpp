// Core 0 reads a tile and hands it to core 1, which writes it out. Each mistake is one line.
#include "api/dataflow/dataflow_api.h"
enum {
    NONE, NO_WAIT, NO_SIGNAL, REUSED, NO_LAST_BARRIER, PUSH_TWO, POP_TWO, STORE_PAST, ODD_STORE, LONG_READ,
    READ_PAST, WRITE_PAST, WRITE_INPUT, WRITE_OTHER, SLOW, READ_ON, OWN_LOOP
};
[[gnu::noinline]] bool has_come(uint32_t semaphore) {
    volatile uint32_t on_the_stack = *reinterpret_cast<volatile uint32_t*>(semaphore);
    return on_the_stack == 2;
}
void kernel_main() {
    const uint32_t mistake = get_common_arg_val<uint32_t>(0);
    const auto in = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(1), 2048);
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(2), 2048);
    const uint32_t page = get_write_ptr(0), semaphore = get_semaphore(0);
    if (get_absolute_logical_x() == 0) {
        const uint64_t other = get_noc_addr(get_common_arg_val<uint32_t>(3), get_common_arg_val<uint32_t>(4), 0);
        if (mistake == SLOW) for (volatile uint32_t round = 0; round < 1000; round = round + 1) {}
        if (mistake == STORE_PAST) *reinterpret_cast<volatile uint32_t*>(page + 4096) = 1;
        if (mistake == ODD_STORE) *reinterpret_cast<volatile uint32_t*>(page + get_common_arg_val<uint32_t>(0) / 4) = 1;
        if (mistake == LONG_READ) noc_async_read(in.get_noc_addr(0), page + 3072, 2048);
        if (mistake == READ_PAST) noc_async_read(in.get_noc_addr(1), page + 2048, 2048);
        noc_async_read(in.get_noc_addr(0), page, 2048);
        if (mistake == READ_ON) noc_async_read(get_noc_addr(page), page + 2048, 2048);
        noc_async_read_barrier();
        noc_async_write(page, other | page, 2048);
        if (mistake == REUSED) *reinterpret_cast<volatile uint32_t*>(page) = 1;
        if (mistake == WRITE_INPUT) noc_async_write(MEM_ZEROS_BASE, in.get_noc_addr(0), 64);
        if (mistake == WRITE_OTHER) noc_async_write(page, in.get_noc_addr(8), 2048);
        noc_async_write_barrier();
        if (mistake != NO_SIGNAL) noc_semaphore_inc(other | semaphore, 1);
        noc_async_atomic_barrier();
        return;
    }
    cb_reserve_back(0, 1);
    if (mistake == OWN_LOOP) do invalidate_l1_cache(); while (!has_come(semaphore));
    if (mistake == NO_WAIT) for (volatile uint32_t round = 0; round < 200; round = round + 1) {}
    else noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(semaphore), 1);
    cb_push_back(0, mistake == PUSH_TWO ? 2 : 1);
    cb_wait_front(0, 1);
    noc_async_write(page, out.get_noc_addr(0), 2048);
    if (mistake == WRITE_PAST) noc_async_write(page, out.get_noc_addr(1), 2048);
    if (mistake == NO_LAST_BARRIER) return;
    noc_async_write_barrier();
    cb_pop_front(0, mistake == POP_TWO ? 2 : 1);
}
