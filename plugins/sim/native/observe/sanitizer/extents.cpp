#include "observe/sanitizer/extents.hpp"

namespace sim {

Buffer* Extents::meant(Origin origin) {
    return is_buffer_origin(origin) ? &tracker_.buffers[origin >> 32 & (kBuffers - 1)] : nullptr;
}

Buffer* Extents::here(const Actor& actor, const Deed& deed, Extent bytes, Origin origin, u64 known) {
    Buffer* intended = meant(origin);
    Buffer* const found = intended != nullptr && intended->has(bytes.start)
                              ? intended
                              : tracker_.buffers.at(bytes.start, known);
    if (known != 0 && found != nullptr && (known >> found->index & 1) == 0) {
        for (Buffer* below : tracker_.buffers.defined) {
            const bool may_be_it = (known >> below->index & 1) != 0 && below->end <= bytes.start;
            if (may_be_it && (intended == nullptr || below->end > intended->end)) intended = below;
        }
    }
    check(actor, deed, bytes, origin, intended != nullptr ? intended : found, tracker_.core);
    return found;
}

const Buffer* Extents::there(const Actor& actor, const Deed& deed, Extent bytes, Origin origin, Tile& peer) {
    const Buffer* buffer = nullptr;
    if (peer.kind == Tile::Kind::kTensix) {
        Buffers& theirs = (tracker_of(peer) != nullptr ? *tracker_of(peer) : tracker_).buffers;
        buffer = meant(origin);
        if (buffer != nullptr && theirs[buffer->index].start == buffer->start &&
            theirs[buffer->index].end > buffer->end) {
            buffer = &theirs[buffer->index];
        }
        if (buffer == nullptr) buffer = theirs.at(bytes.start);
        if (buffer == nullptr) buffer = tracker_.buffers.at(bytes.start);
    }
    check(actor, deed, bytes, origin, buffer, peer);
    return buffer;
}

void Extents::check(const Actor& actor, const Deed& deed, Extent bytes, Origin origin, const Buffer* buffer,
                    const Tile& bank) {
    if (buffer == nullptr) {
        if (bank.kind == Tile::Kind::kDram ||
            (bank.kind == Tile::Kind::kTensix && bytes.start >= tracker_.l1_base)) {
            accesses_.note(actor, deed, bytes, origin >> 32 == 0 ? origin : 0, bank);
        }
        return;
    }
    const i64 past = bytes.end - buffer->end, before = buffer->start - bytes.start;
    if ((past <= 0 && before <= 0) || buffer->is_resized) return;
    Finding finding{
        .kind = deed.writes ? "stray_write" : "stray_read", .actor = actor, .did_harm = deed.writes};
    if (buffer->pages != 0)
        finding.unless_tensor = {std::min(bytes.start, buffer->start),
                                 std::max(bytes.end, buffer->start + 1)};
    ledger_.add(finding, [&] {
        Text said = join(deed.words, " buffer ", buffer->index,
                         &bank != &tracker_.core ? join(" of ", bank.name) : Text(), " at {0}, ");
        if (buffer->pages == 0) return said << "which the program does not define here";
        past > 0 ? said << "up to " << Grouped{past} << " bytes past the end"
                 : said << Grouped{before} << " bytes before the start";
        said << " of its " << Counted{buffer->pages, "page"};
        const Buffer* const hit =
            tracker_.buffers.at(past > 0 ? std::max(bytes.start, buffer->end) : bytes.start);
        return hit != nullptr ? said << ", in buffer " << hit->index : said;
    });
}

}  // namespace sim
