// The reader and the writer of every core.
#include "bevpool_receiving.hpp"
#include "bevpool_sending.hpp"

using namespace bevpool;

[[gnu::flatten]] void kernel_main() {
    const Header& header = own_header();
    const uint32_t* const table = header.part(IS_WRITER ? header.writer : header.reader);
    if (header.blocks > 0) return gather_and_send(table);
    IS_WRITER ? write_cells(table) : await_waves(table);
}
