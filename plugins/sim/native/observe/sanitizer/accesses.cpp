#include "observe/sanitizer/accesses.hpp"

#include <algorithm>

namespace sim {
namespace {

void extend(std::vector<Extent>& spans, Extent bytes) {
    if (!spans.empty() && spans.back().start <= bytes.start && bytes.start <= spans.back().end) {
        spans.back().end = std::max(spans.back().end, bytes.end);
    } else {
        spans.push_back(bytes);
    }
}

void merge(std::vector<Extent>& spans) {
    std::sort(spans.begin(), spans.end());
    std::vector<Extent> merged;
    for (const Extent span : spans) extend(merged, span);
    spans.assign(merged.begin(), merged.end());
}

}  // namespace

void Accesses::note(const Actor& actor, const Deed& deed, Extent bytes, u32 origin, const Tile& bank) {
    Own*& own = known_[{actor, &bank, origin, &deed}];
    if (own == nullptr) own = &all_.emplace_back(Own{actor, &deed, &bank, origin, {}});
    std::vector<Extent>& spans = own->spans;
    // A loop that goes over the same memory again and again must not fill the host's.
    if (spans.size() >= 1024 && spans.size() == spans.capacity()) {
        merge(spans);
        spans.reserve(2 * spans.size());
    }
    extend(spans, bytes);
}

void Accesses::close() {
    std::map<std::tuple<const Tile*, u32, const Deed*, Site>, size_t> numbers;
    for (const Own& own : all_) {
        const Site site(own.actor);
        const size_t number =
            numbers.try_emplace({own.bank, own.origin, own.deed, site}, groups_.size()).first->second;
        if (number == groups_.size()) groups_.push_back({site, {}});
        groups_[number].members.push_back(&own);
    }
    known_.clear();
}

void Accesses::write(Json& json, const Group& group, const Own& own, const std::vector<Extent>& spans) {
    json.object([&] {
        group.site.write(json.key("site"));
        json.key("doing").value(own.deed->words).key("writes").value(own.deed->writes);
        json.key("processor")
            .value(title(*own.actor.processor))
            .key("core")
            .value(own.actor.processor->core.name);
        json.key("bank").value(own.bank->name).key("origin").value(own.origin).key("spans").array([&] {
            for (const Extent& span : spans) json.list(span.start, span.end);
        });
    });
}

void Accesses::write(Json& json) const {
    for (const Group& group : groups_) {
        std::vector<Extent> spans;
        for (const Own* own : group.members) spans.insert(spans.end(), own->spans.begin(), own->spans.end());
        merge(spans);
        write(json, group, *group.members[0], spans);
    }
}

void Accesses::write_cores(Json& json, size_t group) const {
    if (group >= groups_.size()) return;
    for (const Own* own : groups_[group].members) write(json, groups_[group], *own, own->spans);
}

}  // namespace sim
