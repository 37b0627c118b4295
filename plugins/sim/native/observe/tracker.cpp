#include "observe/tracker.hpp"

#include "chip/chip.hpp"
#include "observe/sampler.hpp"

namespace sim {
namespace {

constexpr u32 kSemaphoreBytes = 16, kSemaphores = 16;

u32 table_unit(const Processor& processor) { return processor.is_compute() ? 16 : 1; }

}  // namespace

std::span<u32> own_words(Processor& processor, u32 address, u32 bytes) {
    const u64 offset = address - kOwnMemory;
    return offset + bytes <= processor.own_bytes() ? std::span(processor.own).subspan(offset / 4, bytes / 4)
                                                   : std::span<u32>();
}

Tracker::Tracker(Core& core, u32 l1_base) : core(core), l1_base(l1_base) { core.observer = this; }

Tracker::~Tracker() {
    core.observer = nullptr;
    core.compute_observer = nullptr;
    for (Processor& processor : core.processors) {
        processor.table_bytes = 0;
        processor.origins = nullptr;
    }
}

void Tracker::start(Kernels& known) {
    for (Processor& processor : core.processors) {
        if (!processor.has_kernel() || entries[processor.role] != 0) continue;
        entries[processor.role] = processor.entry;
        const Kernel* const kernel = kernels[processor.role] = known.find(processor);
        has_unknown_kernel |= kernel == nullptr;
        if (kernel == nullptr) continue;
        if (processor.role != kMath) {
            const std::span<u32> table = own_words(processor, kernel->table, kernel->table_bytes);
            processor.table = kernel->table;
            processor.table_bytes = std::min<u32>(table.size_bytes(), kBuffers * kEntryBytes);
            buffers.read_table(table, table_unit(processor), core.l1.size());
        }
        for (const u32 address : own_words(processor, kernel->semaphores, 4)) semaphores_ = address;
    }
}

// The firmware would leave this program's entries in the table of the next.
void Tracker::ends(Processor& processor) {
    std::ranges::fill(own_words(processor, processor.table, std::exchange(processor.table_bytes, 0)), 0);
}

Origin Tracker::loads(Processor& processor, u32 address, u32 /*size*/, Origin /*origin*/) {
    if (sampler) sampler->loads(processor, address);
    if (const auto which = counter_at(core, address))
        buffers[which->index].waiters[which->counter].note(processor.actor());
    return 0;
}

void Tracker::stores(Processor& processor, const Store& store) {
    if (store.address < l1_base) signals_[store.address] = processor.actor();
    unit_stores(processor.actor(), store.address, store.value);
}

void Tracker::unit_stores(const Actor& actor, u32 address, u32 value) {
    if (const auto which = counter_at(core, address)) moves(actor, *which, value);
}

Extent Tracker::moves(const Actor& actor, BufferCounter which, u32 value) {
    Buffer& buffer = buffers[which.index];
    i64& count = buffer.counts[which.counter];
    const i64 before = count;
    count += (value - before) & 0xFFFF;
    pages_moved += count - before;
    buffer.movers[which.counter].note(actor);
    return {before, count};
}

void Tracker::writes_table(Processor& processor, u32 offset, i32 step) {
    buffers[offset / kEntryBytes].note_store(processor.role, offset % kEntryBytes,
                                             i64{step} * table_unit(processor));
}

void Tracker::issues(Request& request) {
    if (request.has(Request::kMulticast)) last_multicasts[request.actor.processor->role] = Held(request);
    if (sampler) sampler->issues(request);
}

void Tracker::receives(Request& request) {
    if (request.is_signal()) signals_[request.remote] = request.actor;
    if (request.kind == Request::kAtomic) counted.insert(request.remote);
}

void Tracker::is_answered(Request& request) {
    if (sampler && request.unanswered == 0) sampler->is_answered(request);
}

void Tracker::sample(Cycle now) { sampler->sample(now); }

bool Tracker::is_semaphore(i64 address) const {
    const i64 offset = address - semaphores_;
    return semaphores_ != 0 && offset >= 0 && offset < kSemaphores * kSemaphoreBytes &&
           offset % kSemaphoreBytes == 0;
}

Text Tracker::word_name(i64 address) const {
    if (is_semaphore(address)) return join("semaphore ", (address - semaphores_) / kSemaphoreBytes);
    return join("the word at ", Hex{u64(address)});
}

const Actor* Tracker::supplier(BufferCounter which, const Processor& waiter) {
    const Buffer& buffer = buffers[which.index];
    if (!buffer.movers[which.counter].all.empty()) return &buffer.movers[which.counter].all.back();
    const Actor* found = nullptr;
    for (const Actor& each : buffer.waiters[other(which.counter)].all)
        found = each.processor != &waiter ? &each : found;
    return found;
}

const Actor* Tracker::signaller(u32 address) const {
    const auto found = signals_.find(address);
    return found != signals_.end() ? &found->second : nullptr;
}

const char* role_name(Role role) { return std::array{"writer", "reader", "unpack", "math", "pack"}[role]; }

Text title(const Processor& processor) {
    const char* const riscv = std::array{"BRISC", "NCRISC", "TRISC0", "TRISC1", "TRISC2"}[processor.role];
    return join("the ", processor.is_compute() ? "compute kernel's " : "", role_name(processor.role), " (",
                riscv, ")");
}

Site::Site(const Actor& actor) {
    Processor* const processor = actor.processor;
    const Tracker* const tracker = processor != nullptr ? tracker_of(processor->core) : nullptr;
    const Kernel* const running = tracker != nullptr ? tracker->kernels[processor->role] : nullptr;
    if (running == nullptr) return;
    for (Place place = actor.place;; place = processor->core.chip.calls.caller(place.calls)) {
        const u32 offset = place.pc - tracker->entries[processor->role];
        if (offset < running->code.size()) addresses.push_back(running->address + offset);
        if (place.calls == 0) break;
    }
    kernel = addresses.empty() ? nullptr : running;
}

bool Site::operator<(const Site& other) const {
    return kernel != other.kernel ? std::less{}(kernel, other.kernel) : addresses < other.addresses;
}

void Site::write(Json& json) const {
    if (kernel == nullptr) {
        json.raw("null");
        return;
    }
    json.array([&] {
        json.value(kernel->elf).array([&] {
            for (const u32 address : addresses) json.value(address);
        });
    });
}

void Fault::write(Json& json) const {
    json.object([&] {
        json.key("kind").value(kind).key("text").value(text).key("did_harm").value(did_harm);
        json.key("processor")
            .value(title(*actors[0].processor))
            .key("cores")
            .list(actors[0].processor->core.name);
        json.key("sites").array([&] {
            for (const Actor& actor : actors) Site(actor).write(json);
        });
        if (unless_tensor) json.key("unless_tensor").list(unless_tensor->start, unless_tensor->end);
        if (buffer >= 0) json.key("buffer").value(buffer);
        if (format >= 0) json.key("format").value(format);
        json.key("order").value(order).key("instructions").array([&] {
            for (const auto& [processor, place] : actors) {
                const Tracker* const tracker = processor != nullptr ? tracker_of(processor->core) : nullptr;
                if (tracker == nullptr) continue;
                const u32 role = processor->role;
                json.list(processor->core.number, role, place.pc - tracker->entries[role]);
            }
        });
    });
}

}  // namespace sim
