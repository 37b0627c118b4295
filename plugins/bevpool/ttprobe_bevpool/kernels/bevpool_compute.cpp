// The compute kernel of every core.
#include "bevpool_products.hpp"
#include "bevpool_sums.hpp"

using namespace bevpool;

void kernel_main() {
    const Header& header = own_header();
    const uint32_t* const table = header.part(header.compute);
    header.blocks > 0 ? make_partials(table, header.blocks) : add_partials(table);
}
