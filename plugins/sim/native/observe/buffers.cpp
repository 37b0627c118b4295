#include "observe/buffers.hpp"

#include "core/core.hpp"

namespace sim {

std::optional<BufferCounter> counter_at(const Core& core, u32 address) {
    const u32 index = (address - Core::kStreams) / Core::kStreamBytes, offset = address % Core::kStreamBytes;
    if (index >= kBuffers) return std::nullopt;
    const bool is_popped = offset == 4 * core.registers.stream_start;
    if (!is_popped && offset != 4 * core.registers.stream_size) return std::nullopt;
    return BufferCounter{index, is_popped ? kPopped : kPushed};
}

const Actor* Actors::find(const Processor* processor) const {
    for (const Actor& actor : all) {
        if (actor.processor == processor) return &actor;
    }
    return nullptr;
}

void Actors::note(const Actor& actor) {
    for (Actor& known : all) {
        if (known.processor == actor.processor) {
            known = actor;
            return;
        }
    }
    all.push_back(actor);
}

std::array<Extent, 2> Buffer::bytes_of(Extent numbers) const {
    if (pages == 0) return {};
    const i64 first = numbers.start % pages, last = first + std::min(numbers.size(), pages);
    return {{{page(first).start, std::min(page(last).start, end)},
             {start, page(std::max(last - pages, i64{0})).start}}};
}

bool Buffer::is_filled(i64 number) const {
    return modulo(number - counts[kPopped], pages) < counts[kPushed] - counts[kPopped];
}

bool Buffer::is_taken_by(const Processor& processor) const {
    const auto is_its = [&](const Actor& each) { return is_same_kernel(*each.processor, processor); };
    const auto only_waits = [&](const Actor& each) {
        return is_its(each) && movers[kPushed].find(each.processor) == nullptr;
    };
    return std::ranges::any_of(movers[kPopped].all, is_its) ||
           std::ranges::any_of(waiters[kPushed].all, only_waits);
}

void Buffer::note_store(Role role, u32 field, i64 step) {
    if ((field == kReadPointer || field == kWritePointer) && pages != 0) {
        std::optional<i64>& moved = pointer_moves_[role][field == kWritePointer ? kPushed : kPopped];
        moved = moved.value_or(0) + modulo(step, size());
    } else if (field < kReadPointer && step != 0) {
        is_resized = true;
    }
}

bool Buffer::follows_its_counts() const {
    if (is_resized || pages == 0 || size() % page_bytes != 0) return false;
    for (const Counter counter : {kPopped, kPushed}) {
        for (u32 role = 0; role < kProcessors; ++role) {
            const std::optional<i64>& moves = pointer_moves_[role][counter];
            const auto is_it = [role](const Actor& each) { return each.processor->role == role; };
            if (!moves && std::ranges::none_of(movers[counter].all, is_it)) continue;
            const i64 lacking = counts[counter] * page_bytes - moves.value_or(0);
            if (lacking < 0 || lacking % size() != 0) return false;
        }
    }
    return true;
}

Buffers::Buffers() {
    for (u32 index = 0; index < kBuffers; ++index) all_[index].index = index;
}

Buffer* Buffers::at(i64 address, u64 preferred) const {
    Buffer* found = nullptr;
    for (Buffer* buffer : defined) {
        if (!buffer->has(address)) continue;
        if (!buffer->is_shared || (preferred >> buffer->index & 1) != 0) return buffer;
        if (found == nullptr || buffer->end > found->end) found = buffer;
    }
    return found;
}

void Buffers::read_table(std::span<const u32> table, u32 unit, u32 l1_bytes) {
    for (u32 index = 0; index < std::min<size_t>(kBuffers, table.size_bytes() / kEntryBytes); ++index) {
        const u32* const entry = &table[index * kEntryBytes / 4];
        const i64 size = entry[0], limit = entry[1], page = entry[2], start = limit - size;
        const bool is_fresh = start == entry[kReadPointer / 4] || start == entry[kWritePointer / 4];
        Buffer& buffer = all_[index];
        if (page == 0 || page > size || start <= 0 || limit * unit > l1_bytes || !is_fresh ||
            buffer.pages != 0) {
            continue;
        }
        buffer.start = start * unit;
        buffer.end = limit * unit;
        buffer.page_bytes = page * unit;
        buffer.pages = size / page;
        for (Buffer* earlier : defined) {
            if (earlier->overlaps(buffer)) earlier->is_shared = buffer.is_shared = true;
        }
        defined.push_back(&buffer);
    }
}

}  // namespace sim
