// Core 0 streams tiles through two slots of core 1, which returns a credit for each. An argument picks a mistake.
#include "api/dataflow/dataflow_api.h"

enum { NONE, CREDIT_SHORT, EXACT_WAIT, OTHER_SEMAPHORE, LONG_READ, SHORT_POP };
using Word = volatile tt_l1_ptr uint32_t*;
constexpr uint32_t TILES = 4, BYTES = 2048;

void kernel_main() {
    const auto in = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(0), BYTES);
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(1), BYTES);
    const uint32_t x = get_common_arg_val<uint32_t>(2), y = get_common_arg_val<uint32_t>(3);
    const uint32_t mistake = get_common_arg_val<uint32_t>(4), sends = get_arg_val<uint32_t>(0);
    const uint32_t sent = get_semaphore(0), credits = get_semaphore(1), second_sent = get_semaphore(2);
    for (uint32_t tile = 0; tile < TILES; ++tile) {
        const uint32_t slot = get_write_ptr(0) + tile % 2 * BYTES;
        if (sends) {
            riscv_wait(2000);  // so the credits are there before it needs them
            noc_async_read(in.get_noc_addr(tile), slot, BYTES);
            noc_async_read_barrier();
            if (tile >= 2) noc_semaphore_wait_min((Word)credits, tile - (mistake == CREDIT_SHORT ? 2 : 1));
            noc_async_write(slot, get_noc_addr(x + 1, y, slot), BYTES);
            noc_async_write_barrier();
            noc_semaphore_inc(get_noc_addr(x + 1, y, mistake == OTHER_SEMAPHORE && tile ? second_sent : sent), 1);
        } else {
            if (mistake == EXACT_WAIT) {
                noc_semaphore_wait((Word)sent, tile + 1);
            } else {
                noc_semaphore_wait_min((Word)sent, mistake == OTHER_SEMAPHORE ? 1 : tile + 1);
            }
            noc_async_write(slot, out.get_noc_addr(tile), BYTES);
            noc_async_write_barrier();
            noc_semaphore_inc(get_noc_addr(x, y, credits), 1);
        }
    }
    noc_async_atomic_barrier();
    if (!sends) return;
    for (uint32_t block = 0; block < 2; ++block) {  // pairs of short pages, through a buffer of its own
        if (block == 0) {
            cb_reserve_back(1, 2);
            for (uint32_t page = 0; page < 2; ++page) {
                const uint32_t at = get_write_ptr(1) + 64 * page;
                *(Word)at = 0;
                noc_async_read(in.get_noc_addr(page), at, mistake == LONG_READ ? 128 : 64);
            }
            noc_async_read_barrier();
            cb_push_back(1, 2);
            cb_wait_front(1, 2);
        }
        if (block == 0 || mistake == SHORT_POP) {
            noc_async_write(get_read_ptr(1), get_noc_addr(get_write_ptr(0)), 128);
            noc_async_write_barrier();
            cb_pop_front(1, mistake == SHORT_POP ? 1 : 2);
        }
    }
}
