// Packs a tile's partial sums as rows. On a Blackhole, pack_untilize_dest gives the packer a new address for each row,
// which takes as long as the row. These rows follow each other, so one address does.
#pragma once

#include "api/compute/pack_untilize.h"
#include "bevpool_plan.hpp"

namespace bevpool {

#if defined(ARCH_BLACKHOLE) && defined(TRISC_PACK)
// The packer's Y counts a face's rows, Z the upper and the lower faces, and W the tiles.
template <uint32_t MODE, bool ENDS>
[[gnu::always_inline]] inline void pack_half_row() {
    TTI_PACR(0, 0, p_pacr::DST_ACCESS_STRIDED_MODE, MODE, 0, 0, p_pacr::TWO_INTFS_ACTIVE, 0, 0, 0, 0, ENDS);
}

template <bool ENDS = false>
[[gnu::always_inline]] inline void pack_row() {
    constexpr uint32_t STAYS = ADDR_MOD_0, NEXT_ROW = ADDR_MOD_1;
    TTI_SETADC(p_setadc::PAC, p_setadc::CH_0, p_setadc::SET_W, 0);
    pack_half_row<STAYS, false>();
    TTI_SETADC(p_setadc::PAC, p_setadc::CH_0, p_setadc::SET_W, 1);
    pack_half_row<NEXT_ROW, ENDS>();
}

template <uint32_t LOWER>
inline void pack_faces() {
    TTI_SETADC(p_setadc::PAC, p_setadc::CH_0, p_setadc::SET_Z, LOWER);
    TTI_SETADC(p_setadc::PAC, p_setadc::CH_0, p_setadc::SET_Y, 0);
#pragma GCC unroll 15
    for (uint32_t row = 0; row < 15; ++row) pack_row();
    pack_row<LOWER>();
}
#endif

// After pack_untilize_dest_init.
inline void pack_as_rows(uint32_t buffer) {
#if defined(ARCH_BLACKHOLE) && defined(TRISC_PACK)
    program_packer_destination(get_local_cb_interface(buffer).fifo_wr_ptr - 1);
    pack_faces<0>();
    pack_faces<1>();
    TTI_SETADCXY(p_setadc::PAC, 0, 0, 0, 0, 0b0010);
    TTI_SETADCZW(p_setadc::PAC, 0, 0, 0, 0, 0b0011);
#else
    pack_untilize_dest<CHANNEL_TILES>(buffer);
#endif
}

}  // namespace bevpool
