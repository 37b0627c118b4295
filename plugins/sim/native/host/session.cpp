#include "host/session.hpp"

#include <cstdlib>
#include <ctime>

#include "core/core.hpp"

namespace sim {
namespace {

constexpr Cycle kCyclesATurn = 2000, kMostIdleCycles = 100'000;
constexpr Cycle kQuietCycles = 4000;   // for DRAM's write buffers and the links to come free
constexpr u64 kMostIdleClocks = 1000;  // ttnn asks for so many in a row only while it waits for the chip
constexpr double kSecondsBetweenReports = 1, kMostPrintSeconds = 5, kMostIdleSeconds = 20;
constexpr u32 kPrintPositionsBytes = 8;  // ttnn's print thread reads so many of core after core
constexpr int kExitStatus = 3;

const char* setting(const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
}

double seconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return double(now.tv_sec) + double(now.tv_nsec) / 1e9;
}

Board chosen_board() {
    const u32 harvesting = std::strtoul(setting("TTPROBE_SIM_HARVESTING"), nullptr, 0);
    const bool is_wormhole = std::strcmp(setting("TTPROBE_SIM_ARCH"), "wormhole") == 0;
    return is_wormhole ? wormhole(harvesting) : blackhole(harvesting);
}

}  // namespace

Session::Session(HostMemory host)
    : chip(chosen_board(), host),
      windows(chip),
      scratch_(join(setting("TTPROBE_SIM_SCRATCH"))),
      has_watcher_(*setting("TT_METAL_WATCHER") != 0),
      has_prints_(*setting("TT_METAL_DPRINT_CORES") != 0),
      kernels_(join(setting("TT_METAL_LOGS_PATH"), "/generated/inspector/kernels.yaml")) {
    chip.listener = this;
}

void Session::write(const Windows::Target& target, const u8* from, u32 size) {
    if (exit_by_ != 0) visited_.clear();  // it has taken a print
    idle_clocks_ = 0;
    if (!target.is_multicast) {
        u64 address = target.address;
        Tile& tile = chip.tile(target.last, target.noc).behind(address);
        Core* const core = tile.as_core();
        const bool is_shared = core != nullptr && shared_pages_.write(core->l1, address, from, size);
        is_shared ? core->stir() : tile.write(address, from, size);
        if (core != nullptr && core->has_kernel()) run();
        return;
    }
    const auto spans = [](u32 one, u32 another, u32 at) {
        return std::min(one, another) <= at && at <= std::max(one, another);
    };
    const Coord first = chip.board.translate(target.first, target.noc).value_or(Coord{});
    const Coord last = chip.board.translate(target.last, target.noc).value_or(Coord{~0U, ~0U});
    for (Core* core : chip.cores) {
        if (core->kind == Tile::Kind::kTensix && spans(first.x, last.x, core->at.x) &&
            spans(first.y, last.y, core->at.y))
            core->write(target.address, from, size);
    }
}

void Session::read(const Windows::Target& target, u8* to, u32 size) {
    u64 address = target.address;
    Tile& tile = chip.tile(target.last, target.noc).behind(address);
    tile.read(address, to, size);
    if (!has_prints_ && !has_watcher_) idle_clocks_ = 0;  // their threads read all the time
    if (exit_by_ == 0) return;
    const bool has_gone_round =
        size == kPrintPositionsBytes && !visited_.emplace(&tile, target.address).second;
    if (has_gone_round || seconds() > exit_by_) exit();
}

void Session::clock() {
    const bool has_observer = has_prints_ || has_watcher_;
    if (run() || (!launch_ && has_observer)) {
        idle_clocks_ = 0;
    } else if (idle_clocks_++ == 0) {
        idle_since_ = seconds();
    } else if (idle_clocks_ > kMostIdleClocks && exit_by_ == 0) {
        // With no kernel that waits, another thread of the host may just be late with its command.
        if (!launch_ && seconds() < idle_since_ + kMostIdleSeconds) return;
        idle_clocks_ = 0;
        if (!has_observer || !launch_->waits_for_host(has_watcher_)) give_up(nullptr);
    }
}

void Session::run_back_to_back(bool is_on) {
    chip.pass(kQuietCycles);
    orders.back_to_back = is_on;
}

bool Session::run() {
    if (exit_by_ != 0) return false;
    const Cycle start = chip.now();
    while (run_turn()) {
        // Prints and ttnn's watcher need the host to get its turns while a kernel runs.
        if (launch_ ? has_prints_ || has_watcher_ : chip.now() - start > kMostIdleCycles) return true;
    }
    return false;
}

bool Session::run_turn() {
    if (chip.run(chip.now() + kCyclesATurn)) {
        if (launch_) report_progress();
        return true;
    }
    if (launch_ && launch_->is_done()) {
        end_launch();
        if (held_.empty()) dispatcher.clear_launch_messages();
    }
    if (held_.empty()) return false;
    Request& go = *held_.front();
    held_.pop_front();
    chip.pass(kQuietCycles);
    restart_processors();
    begin_launch(go);
    chip.network.send(go);
    return true;
}

bool Session::holds(Request& request) {
    if (request.actor.processor != nullptr && request.kind != Request::kRead) {
        for (const Request::Delivery& delivery : request.deliveries) {
            if (!dispatcher.runs_on(delivery.peer)) continue;
            chip.acting = &request.actor;
            stop(Blame::kProgram, "it writes to %s, where ttnn's dispatcher runs",
                 delivery.peer->name.c_str());
        }
    }
    if (dispatcher.notes(request) && orders.back_to_back) restart_processors();
    if (!dispatcher.is_go_signal(request)) return false;
    if (!orders.back_to_back) {
        held_.push_back(&request);
        return true;
    }
    if (launch_ && launch_->is_done()) end_launch();
    begin_launch(request);
    return false;
}

void Session::starts(Processor& processor) {
    if (launch_) launch_->starts(processor);
}

// Their caches, and how far each has come round the loop in which it waits, depend on what ran earlier.
void Session::restart_processors() {
    for (Core* core : chip.cores) {
        for (Processor& processor : core->processors) processor.restart(chip.now() + 1);
    }
}

void Session::begin_launch(Request& go) {
    if (launch_) {
        launch_->lose_track();
        return;
    }
    Orders own = orders;
    if (own.check && !next_checks.empty()) {
        own.check = next_checks.front();
        next_checks.pop_front();
    }
    launch_ = std::make_unique<Launch>(chip, kernels_, own, go);
    ++launches_;
    last_work_ = 0;
    next_report_ = seconds() + kSecondsBetweenReports;
}

void Session::end_launch() {
    Json json;
    json.object([&] { launch_->write(json, timeline); });
    ended_ << (ended_.size() != 0 ? "," : "") << json.text();
    findings_.push_back(std::move(launch_->findings));
    launch_.reset();
    std::remove(join(scratch_, "/progress.json").c_str());
}

const char* Session::take_launches() {
    answer_ = join("[", std::exchange(ended_, {}), "]");
    taken_findings_ = std::exchange(findings_, {});
    return answer_.c_str();
}

const char* Session::accesses_by_core(u32 launch, u32 group) {
    Json json;
    json.array([&] {
        if (launch < taken_findings_.size() && taken_findings_[launch])
            taken_findings_[launch]->accesses.write_cores(json, group);
    });
    return (answer_ = json.text()).c_str();
}

// A `Progress` of ttprobe_sim/findings.py.
void Session::report_progress() {
    const u64 work = launch_->work();
    if (std::exchange(work_, work) != work) last_work_ = launch_->cycles();
    if (seconds() < next_report_) return;
    next_report_ = seconds() + kSecondsBetweenReports;
    Json json;
    json.object([&] {
        json.key("launch")
            .value(launches_)
            .key("cycle")
            .value(launch_->cycles())
            .key("last_work")
            .value(last_work_);
        if (Processor* busy = launch_->busy_processor())
            Fault{"running", {}, {busy->actor()}}.write(json.key("running"));
    });
    write_file("progress.json", json);
}

// A `Stopped` of ttprobe_sim/findings.py.
void Session::give_up(const Stop* stop) {
    if (exit_by_ != 0) exit();
    exit_by_ = seconds() + kMostPrintSeconds;
    constexpr std::array kBlames{"program", "misaligned", "undefined", "limit", "simulator"};
    const char* const blame = stop == nullptr ? "deadlock" : kBlames[u8(stop->blame)];
    const Actor actor = chip.acting != nullptr    ? *chip.acting
                        : chip.running != nullptr ? chip.running->actor()
                                                  : Actor{};
    const bool has_culprit = stop != nullptr && actor.processor != nullptr;
    Json json;
    json.object([&] {
        json.key("blame").value(blame).key("text").value(stop == nullptr ? "" : stop->text.data());
        if (has_culprit) Fault{"stopped", {}, {actor}}.write(json.key("culprit"));
        json.key("has_faults").value(launch_ && launch_->has_faults());
        last_words_ = join(json.text(), "}");
        if (launch_) launch_->write_stop(json, stop == nullptr);
    });
    write_file("stopped.json", json);
    if (!has_prints_ || !launch_) exit();
}

void Session::exit() const {
    std::fflush(nullptr);
    std::fprintf(stderr, "\n[ttprobe sim] %s\n", last_words_.c_str());
    std::_Exit(kExitStatus);
}

// Whoever reads it never sees it half written.
void Session::write_file(const char* name, const Json& json) const {
    const Text path = join(scratch_, "/", name), draft = join(path, ".draft");
    if (std::FILE* file = scratch_.size() != 0 ? std::fopen(draft.c_str(), "wbe") : nullptr) {
        const bool is_whole = std::fputs(json.text().c_str(), file) >= 0;
        if (std::fclose(file) == 0 && is_whole) std::rename(draft.c_str(), path.c_str());
    }
}

}  // namespace sim
