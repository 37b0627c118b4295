#include "observe/sanitizer/sanitizer.hpp"

namespace sim {
namespace {

bool is_noc_register(u32 address) { return address >= Core::kInterfaces && address < Core::kStreams; }

// The origin of a pointer to the runtime arguments: the kernel's own, or the common ones.
constexpr Origin arguments_origin(bool are_common) { return fingerprint(2, are_common ? 1 : 0) << 32; }

}  // namespace

Sanitizer::Sanitizer(Core& core, u32 l1_base, Findings& findings)
    : Tracker(core, l1_base),
      findings_(findings),
      counts_(buffers, findings),
      flights_(*this, findings.faults),
      pages_(*this, findings),
      credits_(buffers, findings.faults),
      handshakes_(*this, findings),
      extents_(*this, findings.faults, findings.accesses),
      addressing_(*this, findings),
      destination_(core, findings),
      setup_(*this, findings) {
    core.compute_observer = this;
    findings.races.add(core);
    for (const GivenArguments& each : findings.arguments) {
        if (each.core == core.logical && each.role < kProcessors) given_[each.role] = &each;
    }
}

void Sanitizer::start(Kernels& known) {
    Tracker::start(known);
    for (Buffer* buffer : buffers.defined) buffer->serial = findings_.buffers++;
    for (Processor& processor : core.processors) {
        for (u32 noc = 0; noc < 2; ++noc) {
            const u32 counter = Core::kInterfaces + noc * Core::kInterfaceBytes + Interface::kCounters;
            if (processor.has_kernel() && processor.has_prepared_noc[noc])
                addressing_.sees_counter(processor, counter);
        }
        if (kernels[processor.role] == nullptr) continue;
        processor.origins = &origins_[processor.role];
        for (const bool are_common : {false, true}) {
            for (const u32& word : own_words(processor, kernels[processor.role]->arguments[are_common], 4)) {
                processor.origins->spilled[&word - processor.own.data()] = arguments_origin(are_common);
            }
        }
    }
    pages_.start();
}

void Sanitizer::concludes(bool has_ended) {
    destination_.concludes(has_ended);
    handshakes_.concludes(has_ended);
}

void Sanitizer::ends(Processor& processor) {
    addressing_.ends(processor);
    flights_.ends(processor);
    Tracker::ends(processor);
}

Origin Sanitizer::reads_table(Processor& processor, u32 offset) {
    const u32 index = offset / kEntryBytes, field = offset % kEntryBytes;
    if (field != kLimitField && field != kReadPointer && field != kWritePointer) return 0;
    known_[processor.role] |= u64{1} << index;
    return buffer_origin(index);
}

Origin Sanitizer::loads(Processor& processor, u32 address, u32 size, Origin origin) {
    Tracker::loads(processor, address, size, origin);
    if (const auto which = counter_at(core, address)) {
        counts_.looks(processor, *which, address);
    } else if (is_noc_register(address)) {
        const u32 offset = address % Core::kInterfaceBytes;
        if (offset >= Interface::kCounters && offset < Interface::kCountersEnd) {
            const u32 noc = field(address, 16, 1), counter = (offset - Interface::kCounters) / 4;
            addressing_.sees_counter(processor, address);
            flights_.sees_counter(noc, counter);
            if (counter == Interface::kWritesAcknowledged || counter - Interface::kOutstanding < 16) {
                findings_.races.sees_acknowledgements(core, noc);
            }
        }
        return 0;
    }
    findings_.races.loads_word(processor, address);
    handshakes_.loads(processor, address);
    for (const bool is_common : {false, true}) {
        if (origin == arguments_origin(is_common)) loads_argument(processor, address, is_common);
    }
    if (processor.is_compute()) origin = 0;  // its pointers count in other units than bytes
    if (address >= core.l1.size()) return 0;
    const Actor* const signal = signaller(address);
    if (address >= l1_base || signal != nullptr) {
        const bool is_anothers = signal != nullptr && signal->processor != &processor;
        flights_.hears(processor, is_anothers);
        if (is_anothers) counts_.hears(processor);
        credits_.loads(address);
    }
    if (address >= l1_base || address % size != 0 || is_buffer_origin(origin)) {
        plain(processor, kLoads, {address, address + size}, origin, true);
    }
    const u32 value = core.l1.words()[address / 4];
    const bool is_argument = size == 4 && address < l1_base;
    return is_argument && value >= kLeastAddress && value % 16 == 0 ? value : 0;
}

void Sanitizer::loads_argument(Processor& processor, u32 address, bool is_common) {
    const GivenArguments* const given = given_[processor.role];
    if (given == nullptr) return;
    const u32 first = own_words(processor, kernels[processor.role]->arguments[is_common], 4)[0];
    const i64 index = (i64{address} - first) / 4, count = is_common ? given->common : given->own;
    if (index < count) return;
    findings_.faults.add({"unset_argument", processor.actor()}, [&] {
        return join("reads ", is_common ? "common " : "", "runtime argument ", index,
                    " at {0}, but was given ", count == 0 ? join("none") : join("only ", count),
                    is_common ? "" : " on this core");
    });
}

void Sanitizer::stores(Processor& processor, const Store& store) {
    Tracker::stores(processor, store);
    if (is_noc_register(store.address)) {
        const u32 offset = store.address % core.registers.buffer_bytes;
        command_ = 4 * field(store.address, 16, 1) + store.address / core.registers.buffer_bytes % 4;
        if (offset == Interface::kTarget || offset == Interface::kReturn) {
            command_origins_[command_][offset == Interface::kTarget ? 0 : 1] = store.value_origin;
        }
    } else if (store.address < core.l1.size()) {
        const u32 word = core.l1.words()[store.address / 4];
        const bool changes = stored(store.size, store.address, word, store.value) != word;
        plain(processor, kStores, {store.address, store.address + store.size},
              processor.is_compute() ? 0 : store.address_origin, changes);
        if (store.address < l1_base) {
            findings_.races.stores_word(processor.actor(), store.address, store.value);
            handshakes_.stores(processor.actor(), store.address);
        }
    }
}

void Sanitizer::plain(Processor& processor, const Deed& deed, Extent bytes, Origin origin, bool changes) {
    const Actor actor = processor.actor();
    if (bytes.start % bytes.size() != 0) {
        findings_.faults.add({.kind = "misaligned", .actor = actor, .did_harm = true}, [&] {
            return join(deed.words, " ", Hex{u64(bytes.start)}, " at {0}, which is misaligned for ",
                        bytes.size(), " bytes");
        });
    }
    const Buffer* const buffer = extents_.here(actor, deed, bytes, origin);
    if (changes) touches(actor, deed, buffer, bytes);
    if (buffer != nullptr && deed.writes) pages_.written(bytes);
}

void Sanitizer::touches(const Actor& actor, const Deed& deed, const Buffer* buffer, Extent bytes) {
    if (buffer != nullptr && !deed.writes && &deed != &kAddsTo) counts_.reads(actor, deed, *buffer, bytes);
    deed.writes ? flights_.overwrites(actor, deed, buffer, bytes) : flights_.uses(actor, deed, buffer, bytes);
    if (bytes.start >= l1_base) findings_.races.touches(actor, deed, bytes);
    if (buffer == nullptr) return;
    if (deed.writes) {
        pages_.overwrites(actor, deed, *buffer, bytes);
        credits_.fills(actor, deed, *buffer, bytes, counts_.popped(*actor.processor, *buffer));
    } else {
        pages_.uses(actor, deed, *buffer, bytes);
    }
}

Extent Sanitizer::moves(const Actor& actor, BufferCounter which, u32 value) {
    const Extent pages = Tracker::moves(actor, which, value);
    const Buffer& buffer = buffers[which.index];
    counts_.moves(actor, which, pages);
    for (const Extent bytes : buffer.bytes_of(pages)) {
        if (bytes.size() == 0) continue;
        which.counter == kPushed ? flights_.pushes(actor, buffer, bytes)
                                 : flights_.pops(actor, buffer, bytes);
        pages_.moves(actor, buffer, which.counter, bytes);
    }
    return pages;
}

void Sanitizer::unit_touches(const Actor& actor, u32 address, u32 size, bool writes) {
    const Deed& deed = writes ? kPacks : actor.processor->role == kUnpack ? kUnpacks : kAddsTo;
    const Extent bytes{address, address + size};
    if (const Buffer* buffer = &deed != &kAddsTo ? buffers.at(address) : nullptr) {
        const auto packed_format = u32(core.coprocessor.backend.packer.settings().how.output);
        setup_.converts(actor, writes ? packed_format : unpacked_format_, *buffer);
    }
    if (const Buffer* buffer = extents_.here(actor, deed, bytes, 0, known_[actor.processor->role])) {
        touches(actor, deed, buffer, bytes);
        if (writes) pages_.written(bytes);
    }
}

void Sanitizer::issues(const Actor& actor, u32 word, const Opcode& opcode) {
    if (opcode.unit != Unit::kMatrix) setup_.issues(actor, word, opcode);
    destination_.issues(actor, word, opcode);
}

void Sanitizer::unpacks(const Actor& actor, const Unpack& unpack) {
    unpacked_format_ = unpack.source_format;
    destination_.unpacks(actor, unpack);
    if (unpack.tilizes) setup_.tilizes(actor);
}

void Sanitizer::has_packed(const Actor& actor, u32 first_row) {
    destination_.packs(actor, first_row);
    if (core.coprocessor.backend.packer.settings().masks_edges)
        setup_.masks(destination_.writer_of(first_row));
}

void Sanitizer::issues(Request& request) {
    Tracker::issues(request);
    const bool is_on_course = addressing_.issues(request);
    const bool sends_memory = request.kind == Request::kWrite && !request.is_inline();
    const Origin near = command_origins_[command_][sends_memory ? 0 : 1],
                 far = command_origins_[command_][sends_memory ? 1 : 0];
    const Extent bytes = near_end(request);
    if ((sends_memory || request.kind == Request::kRead) && request.size != 0 &&
        request.local < core.l1.size()) {
        const Deed& deed = sends_memory ? kWritesFrom : kReadsInto;
        const Buffer* const buffer = extents_.here(request.actor, deed, bytes, near);
        touches(request.actor, deed, buffer, bytes);
        if (buffer != nullptr && sends_memory) pages_.sends(request.actor, *buffer, bytes.start);
    }
    if (request.is_signal()) credits_.tell(request.notes);
    bool to_a_tensor = false;
    for (const Request::Delivery& delivery : request.deliveries)
        to_a_tensor |= is_on_course && reaches(request, *delivery.peer, far);
    findings_.races.issues(request);
    flights_.issues(request, to_a_tensor);
}

bool Sanitizer::reaches(Request& request, Tile& peer, Origin origin) {
    const Extent bytes = far_end(request);
    if (request.size == 0 || (peer.is_core() && bytes.start >= Core::kRegisters)) return false;
    const bool is_read = request.kind == Request::kRead;
    const Buffer* const theirs =
        extents_.there(request.actor, is_read ? kReads : kWrites, bytes, origin, peer);
    auto* const other = static_cast<Sanitizer*>(tracker_of(peer));
    if (other != nullptr && is_read) other->flights_.is_read(request.actor, bytes);
    if (other != nullptr && other != this && !is_read && !request.is_signal()) {
        other->flights_.expects(request);
        if (const Buffer* filled = other->buffers.at(bytes.start)) {
            credits_.fills(request.actor, kWrites, *filled, bytes, credits_.popped(*filled), &other->core);
        }
    }
    return theirs == nullptr && (peer.kind != Tile::Kind::kTensix || !request.is_signal());
}

void Sanitizer::receives(Request& request) {
    Tracker::receives(request);
    flights_.receives(request);
    handshakes_.receives(request);
    findings_.races.receives(request, core);
    if (!request.notes.empty()) credits_.receives(request.remote, request.notes);
    if (const Buffer* buffer = request.kind == Request::kWrite ? buffers.at(request.remote) : nullptr) {
        pages_.overwrites(request.actor, kWrites, *buffer, far_end(request));
        pages_.written(far_end(request));
    }
}

void Sanitizer::is_answered(Request& request) {
    Tracker::is_answered(request);
    findings_.races.is_answered(request);
    if (request.kind == Request::kRead && buffers.at(request.local) != nullptr)
        pages_.written(near_end(request));
}

}  // namespace sim
