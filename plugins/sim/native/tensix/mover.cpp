// XMOV copies lines of L1, or zeros, to L1 or to the configuration (XMOV.md and Mover.md).
#include <algorithm>

#include "base/stop.hpp"
#include "tensix/backend.hpp"

namespace sim {
namespace {

// THCON_SEC0_REG6, among ThCon's words. Addresses and sizes count lines.
constexpr ConfigField kSource{24, 0, 28}, kTarget{25, 0, 28}, kLines{26, 0, 16}, kDirection{26, 30, 2};
constexpr u32 kLine = 16, kConfigWindow = 0x10000;

enum Direction : u8 { kZerosToL1, kL1ToConfig, kZerosToConfig, kL1ToL1 };

}  // namespace

void execute_mover(Backend& backend, u32 thread, u32 /*word*/) {
    const u32* const words = &backend.config.of(thread)[Config::kFirstThconWord[backend.arch()]];
    const u32 source = kSource.in(words) * kLine, target = kTarget.in(words) * kLine;
    const u32 size = kLines.in(words) * kLine, direction = kDirection.in(words);
    if (size == 0) return;
    const bool reads = direction == kL1ToConfig || direction == kL1ToL1;
    const u8* from = reads ? backend.bus->read(source, size) : nullptr;
    if (direction == kZerosToL1) {
        std::memset(backend.bus->write(target, size), 0, size);
    } else if (direction == kL1ToL1) {
        if (target > source && target - source < size) {
            stop(Blame::kLimit, "XMOV onto lines that it has yet to read");
        }
        std::memmove(backend.bus->write(target, size), from, size);
    } else if (target >= kConfigWindow) {
        stop(Blame::kLimit, "XMOV to 0x%x, which is neither L1 nor the configuration", target);
    } else {
        for (u32 at = 0; at < size; at += 4) {
            store_config(backend, target + at, 4, reads ? load<u32>(from + at) : 0);
        }
    }
}

}  // namespace sim
