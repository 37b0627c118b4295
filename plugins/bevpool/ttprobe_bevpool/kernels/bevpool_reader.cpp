// Gathers each block's source rows, and sends each finished group's rows to their cells.
#include "bevpool_table.hpp"

using namespace bevpool;

constexpr auto SOURCE_LAYOUT = TensorAccessorArgs<TABLE_LAYOUT.next_compile_time_args_offset()>();
constexpr auto OUT_LAYOUT = TensorAccessorArgs<SOURCE_LAYOUT.next_compile_time_args_offset()>();

void kernel_main() {
    const uint32_t* table = start_reading_table(CB_READER_TABLE);
    const auto source = TensorAccessor(SOURCE_LAYOUT, get_common_arg_val<uint32_t>(ARG_SOURCE), SOURCE_ROW_BYTES);
    const auto out = TensorAccessor(OUT_LAYOUT, get_common_arg_val<uint32_t>(ARG_OUT), CELL_BYTES);
    const uint32_t ring = get_write_ptr(CB_ROWS);
    finish_reads();

    uint32_t groups = table[0], blocks = table[1], empty_cells = table[2], slot = ring;
    const uint32_t *pixels = table + 4, *cells = table + table[3], *empty = cells;
    for (uint32_t group = 0; group < groups; ++group) empty += 1 + *empty;

    while (groups > 0 || empty_cells > 0) {
        const uint32_t batch = blocks < NB ? blocks : NB;
        if (batch > 0 && cb_pages_reservable_at_back(CB_ROWS, batch * BLOCK_PAGES)) {
            for (uint32_t block = 0; block < batch; ++block) {
                const uint32_t* const end = pixels + 1 + *pixels;
#ifndef BPK_NOGATHER
                for (uint32_t row = slot; ++pixels < end; row += SOURCE_ROW_BYTES) {
                    noc_async_read<SOURCE_ROW_BYTES>(source.get_noc_addr(*pixels), row, SOURCE_ROW_BYTES);
                }
#endif
                pixels = end;
                slot = slot + BLOCK_BYTES == ring + ROW_SLOTS * BLOCK_BYTES ? ring : slot + BLOCK_BYTES;
            }
            noc_async_read_barrier();
            cb_push_back(CB_GATHERED, batch);
            cb_push_back(CB_ROWS, batch * BLOCK_PAGES);
            blocks -= batch;
        } else if (groups > 0 && cb_pages_available_at_front(CB_OUT, CHANNEL_TILES)) {
            const uint32_t* const end = cells + 1 + *cells;
#ifndef BPK_NOWRITE
            for (uint32_t row = get_read_ptr(CB_OUT); ++cells < end; row += CELL_BYTES) {
                noc_async_write<CELL_BYTES>(row, out.get_noc_addr(*cells), CELL_BYTES);
            }
#endif
            cells = end;
            noc_async_writes_flushed();
            cb_pop_front(CB_OUT, CHANNEL_TILES);
            --groups;
        } else if (empty_cells > 0) {  // while there is nothing else to do
            noc_async_write<CELL_BYTES>(MEM_ZEROS_BASE, out.get_noc_addr(*empty++), CELL_BYTES);
            --empty_cells;
        }
    }
    noc_async_write_barrier();
}
