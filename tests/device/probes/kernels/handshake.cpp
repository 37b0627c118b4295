// Core 0 fetches three tiles and hands each to two others, which store them. An argument picks a mistake.
#include "api/dataflow/dataflow_api.h"

enum { NONE, INLINE_FLAG, ATOMIC_FLAG, NO_READY_WAIT, OTHER_CHANNEL, LATE_RESET, NO_ATOMIC_BARRIER, TWO_READS,
       UNSET_ARGUMENT, SAME_OUTPUT, NO_VALID_WAIT, NEVER_RESET, OTHER_BARRIER, UNSEEN_COUNT, SHORT_WAIT, OVERSHOOT,
       COUNT_LOW, CORNERS, LOGICAL, ROW_LOGICAL, OTHER_NOC, BY_TRANSACTION };
using Word = volatile tt_l1_ptr uint32_t*;
constexpr uint32_t ROUNDS = 3, BYTES = 2048;

void kernel_main() {
    const auto in = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(0), BYTES);
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(1), BYTES);
    const uint32_t x = get_common_arg_val<uint32_t>(2), y = get_common_arg_val<uint32_t>(3);
    const uint32_t mistake = get_common_arg_val<uint32_t>(4), me = get_arg_val<uint32_t>(0);
    const uint32_t page = get_write_ptr(0), ready = get_semaphore(0), valid = get_semaphore(1);
    uint64_t row = get_noc_multicast_addr(x, y + 1, x + 1, y + 1, 0);
    if (mistake == CORNERS) row = get_noc_multicast_addr(x + 1, y + 1, x, y + 1, 0);
    if (mistake == ROW_LOGICAL) row = get_noc_multicast_addr(0, 1, 1, 1, 0);
    if (me == 3) {  // it has no part in the handshake, so its write comes first only by luck
        if (mistake == SAME_OUTPUT) {
            noc_async_read(in.get_noc_addr(0), page, BYTES);
            noc_async_read_barrier();
            noc_async_write(page, out.get_noc_addr(2 * ROUNDS - 1), BYTES);
            noc_async_write_barrier();
        }
        return;
    }
    if (mistake == UNSET_ARGUMENT) riscv_wait(get_arg_val<uint32_t>(1) & 1);
    for (uint32_t round = 0; round < ROUNDS; ++round) {
        if (me == 0) {
            if (mistake == TWO_READS) noc_async_read(in.get_noc_addr(round), page, 64);
            noc_async_read(in.get_noc_addr(round), page, BYTES);
            noc_async_read_barrier(mistake == OTHER_BARRIER ? 1 - noc_index : noc_index);
            if (mistake == SHORT_WAIT) {
                noc_semaphore_wait_min((Word)ready, 1);
                noc_semaphore_set((Word)ready, 0);
            } else if (mistake == OVERSHOOT) {
                noc_semaphore_wait_min((Word)ready, 2 * (round + 1));
                noc_semaphore_wait((Word)ready, 2);
            } else if (mistake != NO_READY_WAIT) {
                noc_semaphore_wait_min((Word)ready, 2 * round + 2);
            }
            if (mistake == BY_TRANSACTION) {  // the first signal goes while the second write is in flight
#pragma GCC unroll 0
                for (uint32_t id = 1; id <= 2; ++id) {
                    noc_async_write_one_packet_with_trid(page, get_noc_addr(x + id - 1, y + 1, page), BYTES, id);
                }
                noc_async_write_set_trid(0);
                for (uint32_t id = 1; id <= 2; ++id) {
                    noc_async_write_barrier_with_trid(id);
                    noc_semaphore_inc(get_noc_addr(x + id - 1, y + 1, valid), 1, noc_index, /*vc=*/2);
                }
                continue;
            }
            if (mistake == OTHER_CHANNEL) {
                for (uint32_t to : {x, x + 1}) noc_async_write(page, get_noc_addr(to, y + 1, page), BYTES);
            } else {
                noc_async_write_multicast(page, row | page, BYTES, mistake == COUNT_LOW ? 1 : 2);
            }
            if (mistake == INLINE_FLAG || mistake == ATOMIC_FLAG) noc_async_write_barrier();
            if (mistake == INLINE_FLAG) {
                for (uint32_t to : {x, x + 1}) noc_inline_dw_write(get_noc_addr(to, y + 1, valid), 1);
            } else if (mistake == ATOMIC_FLAG) {
                noc_semaphore_inc_multicast(row | valid, 1, 2);
            } else {
                noc_semaphore_set_multicast(get_semaphore(2), row | valid, mistake == UNSEEN_COUNT ? 1 : 2);
            }
        } else {
            if (mistake != LATE_RESET && mistake != NEVER_RESET) noc_semaphore_set((Word)valid, 0);
            noc_semaphore_inc(mistake == LOGICAL ? get_noc_addr(0, 0, ready) : get_noc_addr(x, y, ready), 1);
            if (mistake == LATE_RESET) noc_semaphore_set((Word)valid, 0);
            if (mistake != NO_VALID_WAIT) noc_semaphore_wait((Word)valid, 1);
            const uint8_t noc = mistake == OTHER_NOC ? 1 - noc_index : noc_index;
            noc_async_write(page, out.get_noc_addr((me - 1) * ROUNDS + round, 0, noc), BYTES, noc);
            noc_async_write_barrier(noc);
        }
        mistake == UNSEEN_COUNT ? noc_async_writes_flushed() : noc_async_write_barrier();
    }
    if (mistake != NO_ATOMIC_BARRIER) noc_async_atomic_barrier();
}
