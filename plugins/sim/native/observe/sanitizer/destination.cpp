#include "observe/sanitizer/destination.hpp"

#include "tensix/matrix/fields.hpp"

namespace sim {
namespace {

enum VectorOpcode : u8 { kVectorLoad = 0x70, kVectorStore = 0x72, kLoadMacro = 0x93 };
constexpr u32 kStackMode = 10;  // of a load or a store, whose row is then not a tile's
constexpr u32 kVectorRows = 4;

}  // namespace

void Destination::issues(const Actor& actor, u32 word, const Opcode& opcode) {
    if (opcode.unit == Unit::kSync) return synchronises(actor, word);
    const u32 number = word >> 24;
    const bool is_vector = number == kVectorLoad || number == kVectorStore || number == kLoadMacro;
    if (is_vector ? field(word, 16, 4) == kStackMode : (opcode.traits & Opcode::kWritesDst) == 0) return;
    const Backend& backend = coprocessor_.backend;
    const u32 thread = actor.processor->role - kUnpack;
    const u32 offset = matrix::kDstOffset.in(backend.config.threads[thread]);
    const u32 row = offset + word + backend.rwcs[thread].dst + matrix::kDstBase.in(backend.config.of(thread));
    if (!is_vector) writers_[row % Dst::kRows / kTileRows] = actor;
    const bool loads = is_vector && number != kVectorStore;
    // A pipelined loop loads one step before its tile and one after it, and drops what it got.
    if (loads && (row + kVectorRows) % kTileRows < 2 * kVectorRows) return;
    uses(actor, offset >= Dst::kRows ? offset : row % Dst::kRows, loads, number != kVectorLoad);
}

void Destination::unpacks(const Actor& actor, const Unpack& unpack) {
    if (!unpack.to_dst) return;
    for (u32 row = 0; row * kColumns < unpack.count; row += kColumns) {
        writers_[(unpack.row + row) % Dst::kRows / kTileRows] = actor;
        uses(actor, (unpack.row + row) % Dst::kRows, false, true);
    }
}

void Destination::packs(const Actor& actor, u32 row) { uses(actor, row, true, false); }

void Destination::uses(const Actor& actor, u32 row, bool reads, bool writes) {
    if (!is_started_) return;  // `Setup` tells of that
    Side& side = side_of(actor);
    const bool packs = &side == &pack_;
    const char* const doing = writes ? "writes to" : packs ? "packs" : "reads";
    // The unpacker writes when math tells it to, and takes no section of its own.
    if (!side.opened && actor.processor->role != kUnpack) {
        report(findings_.faults,
               {packs ? "dst_not_waited" : "dst_not_acquired", actor, side.closed.value_or(Actor{})}, [&] {
                   Text said = join(doing, " the destination registers at {0}");
                   const char* const opener = packs ? "tile_regs_wait()" : "tile_regs_acquire()";
                   if (!side.closed) return said << " without " << opener << ". Call it first";
                   said << (packs ? " after tile_regs_release() at {1}. Put the release after the last pack"
                                  : " after tile_regs_commit() at {1}. Put the commit after the last use");
                   // After a section that was used, this may as well be the start of the next.
                   return side.has_used ? said << ", or call " << opener << " again first" : said;
               });
        return;
    }
    side.has_used = true;
    const Backend& backend = coprocessor_.backend;
    // Fast tilize works in 16 bits, and math may be back in 32 before the packer is done.
    const bool is_wide = matrix::kFp32Dst.in(backend.config.of(Coprocessor::kMathThread)) != 0 &&
                         (!packs || backend.packer.settings().how.reads_32_bits);
    const u32 half = side.sections % halves(), tiles = Dst::kRows / kTileRows / halves() / (is_wide ? 2 : 1);
    const u32 tile =
        (row >= Dst::kRows ? row - half * kHalfRows : (row - half * kHalfRows) % Dst::kRows) / kTileRows;
    if (tile >= tiles) {
        report(findings_.faults, {"dst_index", actor}, [&] {
            return join(doing, " destination tile ", tile, " at {0}, but there are only tiles 0 to ",
                        tiles - 1, " with ", halves() == 2 ? "half" : "full", " sync and ",
                        is_wide ? "fp32" : "16-bit", " accumulation");
        });
        return;
    }
    if (reads && !bit(written_[half], tile)) {
        report(findings_.clues, {"dst_unwritten", actor}, [&] {
            Text said = join(packs ? "packs" : "reads", " destination tile ", tile,
                             " at {0}, which nothing wrote since tile_regs_acquire()");
            const char* before = ". Written: ";
            for (u32 each = 0; each < tiles; ++each) {
                if (bit(written_[half], each)) said << std::exchange(before, ", ") << each;
            }
            return said;
        });
    }
    if (writes) written_[half] |= 1U << tile;
}

void Destination::synchronises(const Actor& actor, u32 word) {
    if (!bit(word, 2 + Coprocessor::kDstSemaphore) || actor.processor->role == kUnpack) return;
    const u32 number = word >> 24;
    if (number == kSemaphoreInit) {
        is_started_ = true;
        math_.sections = pack_.sections = 0;
    }
    if (number == kSemaphoreWait) opens(actor);
    if (number == kSemaphorePost || number == kSemaphoreGet) closes(actor);
}

void Destination::opens(const Actor& actor) {
    Side& side = side_of(actor);
    const bool packs = &side == &pack_;
    if (side.opened && side.has_used) {
        report(findings_.clues, {packs ? "dst_not_released" : "dst_not_committed", *side.opened, actor}, [&] {
            return join(packs ? "waits for the destination registers at {0}, and again at {1} with no "
                                "tile_regs_release() between"
                              : "acquires the destination registers at {0}, and again at {1} with no "
                                "tile_regs_commit() between");
        });
    }
    if (!side.opened) side.has_used = false;
    side.opened = actor;
}

void Destination::closes(const Actor& actor) {
    Side& side = side_of(actor);
    const bool packs = &side == &pack_;
    if (!side.opened && is_started_) {
        report(findings_.faults, {packs ? "dst_not_waited" : "dst_not_acquired", actor}, [&] {
            return join(
                packs ? "releases the destination registers at {0} without tile_regs_wait() before it"
                      : "commits the destination registers at {0} without tile_regs_acquire() before it");
        });
    }
    if (packs) written_[side.sections % halves()] = 0;
    side.opened.reset();
    side.closed = actor;
    ++side.sections;
}

void Destination::concludes(bool has_ended) {
    const auto has_finished = [&](const Actor& actor) {
        const Processor& processor = *actor.processor;
        return has_ended ||
               (!processor.in_kernel() && coprocessor_.threads[processor.role - kUnpack].frontend.empty());
    };
    if (math_.opened && math_.has_used && pack_.opened && has_finished(*math_.opened)) {
        report(findings_.faults, {"dst_not_committed", *math_.opened, *pack_.opened}, [] {
            return join(
                "acquires the destination registers at {0} and never commits them, so the wait at {1} "
                "cannot end. Call tile_regs_commit() after the last use");
        });
    } else if (math_.sections > pack_.sections && pack_.opened && pack_.has_used &&
               has_finished(*pack_.opened)) {
        report(findings_.faults, {"dst_not_released", *pack_.opened}, [] {
            return join(
                "waits for the destination registers at {0} and never releases them, which hangs the next "
                "kernel to need them. Call tile_regs_release() after the last pack");
        });
    } else if (math_.sections > pack_.sections && math_.closed && has_ended) {
        report(findings_.faults, {"dst_not_released", *math_.closed}, [] {
            return join(
                "commits the destination registers at {0}, and they are never released, which hangs the "
                "next kernel to need them. Call tile_regs_wait() and tile_regs_release()");
        });
    }
}

}  // namespace sim
