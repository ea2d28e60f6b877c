#include "agent/session/shedder.h"

#include <algorithm>
#include <ctime>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace fleetprof::agent {
namespace {

constexpr int64_t kPeriodNs = 1'000'000'000;
constexpr size_t kMostSpells = 256;

// What an event costs its thread, in nanoseconds. docs/performance.md has the measurements, except for a device's.
constexpr double kScopeNs = 30;
constexpr double kPythonScopeNs = 110;
constexpr double kPythonCallNs = 150;
constexpr double kOperatorNs = 340;
constexpr double kShapesNs = 360;
constexpr double kDeviceRecordNs = 1000;

int64_t CpuNanos(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

Shedder::~Shedder() {
  if (!annotates_) core_.WantAnnotations(1);
  for (const Spell& spell : spells_) core_.recorder.End(spell.range);
}

bool Shedder::IsShed(Detail detail) const { return std::ranges::find(applied_, detail) != applied_.end(); }

bool Shedder::IsDevice(SourceId source) const {
  Source* const found = core_.sources[static_cast<size_t>(source)].get();
  return found != nullptr && found->AsDevice() != nullptr;
}

std::string Shedder::Name(Detail detail) const {
  constexpr std::array<std::string_view, 4> kParts = {" shapes", " operators", " calls", ""};
  return absl::StrCat(core_.SourceName(static_cast<size_t>(detail.source)), kParts[detail.part]);
}

Shedder::Reading Shedder::Read() const {
  return {MonotonicNanos(), CpuNanos(CLOCK_PROCESS_CPUTIME_ID), CpuNanos(CLOCK_THREAD_CPUTIME_ID), ring_.traffic()};
}

OverheadBudget::Period Shedder::Estimate(const Reading& from, const Reading& until) const {
  OverheadBudget::Period period{until.monotonic_ns - from.monotonic_ns, until.process_cpu_ns - from.process_cpu_ns};
  std::array<double, kSourceCount> events{};
  for (size_t source = 0; source < kSourceCount; ++source)
    events[source] = static_cast<double>(until.traffic.events[source] - from.traffic.events[source]);
  const double all = std::accumulate(events.begin(), events.end(), 0.0);
  // The ring's thread reads each event once. The rest of its time goes to looking over the ring.
  const auto own_ns = static_cast<double>(until.own_cpu_ns - from.own_cpu_ns);
  const double reading_ns = std::min(own_ns / std::max(all, 1.0), kScopeNs);
  period.fixed_ns = own_ns - reading_ns * all;
  for (size_t index = 0; index < kSourceCount; ++index) {
    const auto source = static_cast<SourceId>(index);
    double count = events[index];
    if (count == 0 || (sources_ & Bit(source)) == 0) continue;
    const auto add = [&](Detail::Part part, double ns) { period.costs.emplace_back(Detail{source, part}, ns); };
    double each_ns = kOperatorNs;
    if (source == SourceId::kTorch) {
      // Backward's nodes go on, since steps are found by them.
      const auto operators = static_cast<double>(until.traffic.operators - from.traffic.operators);
      if (options_.record_shapes && !IsShed({source, Detail::kShapes})) add(Detail::kShapes, operators * kShapesNs);
      if (!IsShed({source, Detail::kOperators})) {
        add(Detail::kOperators, operators * (kOperatorNs + reading_ns));
        count -= operators;
      }
    } else if (IsDevice(source)) {
      each_ns = kDeviceRecordNs;
      // A launch has a record for its call, and one for its work.
      if (options_.device_calls && !IsShed({source, Detail::kDeviceCalls}))
        add(Detail::kDeviceCalls, (count /= 2) * each_ns);
    } else if (source == SourceId::kPython) {
      each_ns = kPythonCallNs;
    } else {
      Source* const python = core_.sources[static_cast<size_t>(SourceId::kPython)].get();
      each_ns = python != nullptr && python->Probe().available ? kPythonScopeNs : kScopeNs;
    }
    add(Detail::kRest, count * (each_ns + reading_ns));
  }
  return period;
}

void Shedder::Tend() {
  // What another capture asks for is that capture's cost, and shedding it would save nothing.
  if (!ring_.is_alone()) {
    last_.reset();
    if (limit_.load() == 0) budget_.Spend({}, 0);
  } else if (!last_) {
    last_ = Read();
  } else if (MonotonicNanos() - last_->monotonic_ns >= kPeriodNs) {
    const Reading now = Read();
    budget_.Spend(Estimate(*last_, now), limit_.load());
    last_ = now;
    const std::lock_guard lock(mutex_);
    share_ = budget_.share();
  }
  if (applied_ == budget_.shed()) return;
  if (const std::unique_lock lock(changing_, std::try_to_lock); lock.owns_lock()) Apply();
}

void Shedder::Apply() {
  std::vector<Detail> shed = budget_.shed();
  SourceSet sources = sources_;
  SourceOptions options = options_;
  std::unique_lock lock(mutex_);
  for (const Detail& detail : shed) {
    options.record_shapes &= detail.part != Detail::kShapes;
    options.operators &= detail.part != Detail::kOperators;
    options.device_calls &= detail.part != Detail::kDeviceCalls;
    if (detail.part == Detail::kRest) sources &= static_cast<SourceSet>(~Bit(detail.source));
    const auto is_open = [&](const Spell& spell) { return spell.detail == detail && spell.until_unix_ns == INT64_MAX; };
    if (std::ranges::any_of(spells_, is_open)) continue;
    // Now, while the ring still takes that source's events.
    const std::array args = {fleetprof_double("overhead", share_), fleetprof_double("limit", limit_.load())};
    spells_.push_back(
        {detail, UnixNanos(), INT64_MAX,
         core_.recorder.Record({detail.source, EventKind::kAsync}, "fleetprof shed " + Name(detail), args)});
  }
  applied_ = std::move(shed);  // Only now, so that it is tried again if memory ran out above.
  for (Spell& spell : spells_) {
    if (spell.until_unix_ns != INT64_MAX || IsShed(spell.detail)) continue;
    spell.until_unix_ns = UnixNanos();
    core_.recorder.End(std::exchange(spell.range, {}));
  }
  while (spells_.size() > kMostSpells) {
    const auto oldest = std::ranges::min_element(spells_, {}, &Spell::until_unix_ns);
    forgotten_until_unix_ns_ = oldest->until_unix_ns;
    spells_.erase(oldest);
  }
  lock.unlock();
  const bool annotates = !IsShed({SourceId::kAnnotations, Detail::kRest});
  if (std::exchange(annotates_, annotates) != annotates) core_.WantAnnotations(annotates ? 1 : -1);
  ring_.SetSources(sources);
  lease_.Narrow(sources, options);
}

void Shedder::AddTo(RingStatus& status) const {
  const std::lock_guard lock(mutex_);
  status.overhead = share_;
  for (const Spell& spell : spells_) {
    if (spell.until_unix_ns == INT64_MAX) status.shed.push_back(Name(spell.detail));
  }
}

void Shedder::Explain(trace::CaptureReport& report) const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::pair<int64_t, int64_t>> lacking;  // When first, and for how long in all.
  for (const Spell& spell : spells_) {
    // A device's earlier buffers go with its tracer.
    const bool takes_past = spell.detail.part == Detail::kRest && IsDevice(spell.detail.source);
    const int64_t from = std::max(takes_past ? 0 : spell.from_unix_ns, report.start_unix_ns);
    const int64_t until = std::min(spell.until_unix_ns, report.stop_unix_ns);
    if (from > until) continue;
    int64_t& length = lacking.try_emplace(Name(spell.detail), from, 0).first->second.second;
    length = std::min(length + until - from, report.stop_unix_ns - report.start_unix_ns);
    for (trace::SourceReport& source : report.sources) {
      if (spell.detail.part != Detail::kShapes &&
          source.name == core_.SourceName(static_cast<size_t>(spell.detail.source)))
        source.counts.dropped.reset();
    }
  }
  for (const auto& [name, when] : lacking) {
    const std::string time =
        report.stop_reason == "crash"
            ? "at times"
            : absl::StrFormat("for %.1f s, from %.1f s into the trace", static_cast<double>(when.second) / 1e9,
                              static_cast<double>(when.first - report.start_unix_ns) / 1e9);
    report.warnings.push_back(absl::StrCat("To stay within its overhead limit, the flight recorder shed ", name, " ",
                                           time, ". FLEETPROF_OVERHEAD_LIMIT allows more."));
  }
  if (forgotten_until_unix_ns_ > report.start_unix_ns)
    report.warnings.emplace_back("The flight recorder shed more early in the trace, where its ranges show what.");
}

}  // namespace fleetprof::agent
