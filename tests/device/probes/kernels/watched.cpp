// Copies one tile, with the mistake that its last argument names. probes/watched.py lists them.
#include "api/dataflow/dataflow_api.h"

enum { RIGHT, ASSERTS, OVERFLOWS, NO_CORE, ARGUMENT, LINKED, SEMAPHORE, STARVES };

void kernel_main() {
    const auto tensor = TensorAccessorArgs<0>();
    const auto in = TensorAccessor(tensor, get_common_arg_val<uint32_t>(0), 2048);
    const auto out = TensorAccessor(tensor, get_common_arg_val<uint32_t>(1), 2048);
    const uint32_t mistake = get_common_arg_val<uint32_t>(2);
    const uint32_t page = get_write_ptr(0);

    ASSERT(mistake != ASSERTS);
    if (mistake == OVERFLOWS) noc_async_read(in.get_noc_addr(0), page + 1024, 2048);
    if (mistake == NO_CORE) noc_async_read(get_noc_addr(50, 50, page), page, 2048);
    if (mistake == ARGUMENT) *reinterpret_cast<volatile uint32_t*>(page) = get_common_arg_val<uint32_t>(40);
    if (mistake == LINKED) noc_async_write_multicast(page, get_noc_multicast_addr(3, 3, 4, 3, page), 64, 2, true);
    if (mistake == SEMAPHORE) noc_semaphore_wait(reinterpret_cast<volatile tt_l1_ptr uint32_t*>(page), 0x12345);
    if (mistake == STARVES) cb_wait_front(0, 1);

    noc_async_read(in.get_noc_addr(0), page, 2048);
    noc_async_read_barrier();
    noc_async_write(page, out.get_noc_addr(0), 2048);
    noc_async_write_barrier();
}
