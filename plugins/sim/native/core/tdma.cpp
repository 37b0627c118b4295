#include "core/tdma.hpp"

#include "chip/chip.hpp"
#include "core/core.hpp"

namespace sim {
namespace {

constexpr u32 kMove = 0x40, kFromL1 = 1;
constexpr u64 kLine = 16, kRamToMover = 0x40000;

}  // namespace

void Tdma::write(Core& core, u32 address, u32 value) {
    if (address == kStatus) return;  // the compiler stores there in place of a fence
    if (address != kCommand) {
        parameters_[(address - kRegisters) / 4] = value;
        return;
    }
    const auto [source, target, lines, direction] = parameters_;
    Zeroed& ram = core.instruction_ram;
    const u64 offset = kLine * target - kRamToMover, size = kLine * lines;
    if (value != kMove || direction != kFromL1 || !ram.holds(offset, size) || status != kIdle) {
        stop(Blame::kLimit, "a command to the mover other than one copy into NCRISC's instruction RAM");
    }
    if (!core.l1.holds(kLine * source, size)) stop(Blame::kUndefined, "a move from outside L1");
    std::memcpy(ram.bytes() + offset, core.l1.bytes() + kLine * source, size);
    status |= kBusy;
    core.chip.agenda.at<&Tdma::finish>(core.chip.now() + 11 * lines / 8, *this, core);
}

void Tdma::finish(Core& core) {
    status = kIdle;
    core.stir();
}

}  // namespace sim
