#include "client/fleet_clock.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "client/calls.h"

namespace fleetprof::client {
namespace {

// Pings that overlap slow each other down, and all of them cost the client's one thread. So a small fleet gets many
// pings for each clock, a few clocks at a time, and a large one the reverse.
constexpr size_t kPingsForFleet = 4096;
constexpr size_t kLeastPings = 2;
constexpr size_t kMostPings = 64;
constexpr size_t kProcessesForEachPinger = 64;
constexpr size_t kMostPingers = 12;
constexpr absl::Duration kPingersLapse = absl::Milliseconds(30);

// Enough to tell a clock that is faked from the kernel's.
constexpr int kPingsToCompare = 2;

constexpr absl::Duration kKeeperFreshness = absl::Milliseconds(100);
constexpr absl::Duration kKeeperPatience = absl::Seconds(2);

}  // namespace

FleetClock::FleetClock(Loop& loop, size_t processes, std::stop_token cancel)
    : loop_(loop),
      cancel_(std::move(cancel)),
      pings_(static_cast<int>(std::clamp(kPingsForFleet / (processes + 1), kLeastPings, kMostPings))),
      pingers_(loop, std::min(1 + processes / kProcessesForEachPinger, kMostPingers), kPingersLapse),
      reference_(HostName()),
      keeper_reader_(loop, 1) {}

Task<absl::Status> FleetClock::ReadTimekeeper() {
  const std::stop_source give_up;
  loop_.Spawn(loop_.RaiseAt(loop_.Now() + kKeeperPatience, give_up));
  const Calls calls(loop_, *keeper_, give_up.get_token());
  const absl::StatusOr<ClockReading> reading = co_await calls.ReadClock(kMostPings);
  give_up.request_stop();
  keeper_lost_ = !reading.ok();
  if (reading.ok()) keeper_reading_ = *reading;
  co_return reading.status();
}

Task<absl::Status> FleetClock::Follow(const Process& timekeeper) {
  keeper_ = timekeeper.agent;
  const absl::Status read = co_await ReadTimekeeper();
  if (read.ok()) {
    reference_ = timekeeper.endpoint;
  } else {
    keeper_.reset();
  }
  co_return read;
}

Task<absl::StatusOr<ClockReading>> FleetClock::Read(AgentClient agent, int pings, std::stop_token give_up) {
  const Turns::Turn turn = co_await pingers_.Take();
  const Calls calls(loop_, std::move(agent), std::move(give_up));
  absl::StatusOr<ClockReading> reading = co_await calls.ReadClock(pings);
  if (!reading.ok()) co_return reading;
  slowest_path_ = std::max(slowest_path_, absl::Nanoseconds(2 * reading->error_ns));
  if (!keeper_) co_return reading;

  const Turns::Turn keepers_turn = co_await keeper_reader_.Take();
  const auto apart = [&] {
    return (reading->unix_ns + reading->offset_ns) - (keeper_reading_.unix_ns + keeper_reading_.offset_ns);
  };
  if (!keeper_lost_ && absl::Nanoseconds(apart()) > kKeeperFreshness) {
    const absl::Status read = co_await ReadTimekeeper();
    read.IgnoreError();  // The last reading still serves, with an error that grows.
  }
  reading->error_ns += keeper_reading_.error_ns + std::llround(kWorstDrift * static_cast<double>(std::abs(apart())));
  reading->offset_ns -= keeper_reading_.offset_ns;
  co_return reading;
}

FleetClock::Clock& FleetClock::NewClock(AgentClient agent) {
  Clock& clock = clocks_.emplace_back(loop_, std::move(agent));
  clock.reference = reference_;
  return clock;
}

FleetClock::Clock& FleetClock::PortClock(const Process& process) {
  Clock*& clock = of_port_[process.agent->channel().grpc().get()];
  if (clock == nullptr) clock = &NewClock(AgentClient(process.agent->channel()));
  return *clock;
}

Task<absl::Status> FleetClock::ReadBefore(const Process& process, std::stop_token give_up) {
  Clock* clock = &PortClock(process);
  const bool on_our_kernel = process.endpoint.starts_with("pid:") && !keeper_;
  if (!on_our_kernel) {
    const Turns::Turn turn = co_await clock->reader.Take();
    if (!clock->before) {
      const absl::StatusOr<ClockReading> reading = co_await Read(clock->agent, pings_, give_up);
      if (!reading.ok()) co_return reading.status();
      clock->before = *reading;
    }
  }
  if (on_our_kernel || process.relayed) {
    const absl::StatusOr<ClockReading> own = co_await Read(*process.agent, kPingsToCompare, give_up);
    if (!own.ok()) co_return own.status();
    if (on_our_kernel && own->Allows(0)) {
      clock->is_ours = clock->settled = true;
      clock->before = {own->unix_ns, own->monotonic_ns};
    } else if (on_our_kernel || !own->Overlaps(*clock->before)) {
      const absl::StatusOr<ClockReading> closer = co_await Read(*process.agent, pings_, give_up);
      if (!closer.ok()) co_return closer.status();
      clock = &NewClock(*process.agent);
      clock->before = *closer;
    }
  }
  of_process_[&process] = clock;
  co_return absl::OkStatus();
}

void FleetClock::Agree() {
  std::vector<ClockReading> readings;
  for (const Clock& clock : clocks_) {
    if (clock.before) readings.push_back(*clock.before);
  }
  common_offset_ = CommonOffset(readings);
}

std::optional<ClockReading> FleetClock::Before(const Process& process) const {
  const auto found = of_process_.find(&process);
  if (found == of_process_.end()) return std::nullopt;
  const Clock& clock = *found->second;
  return clock.settled || !clock.before ? clock.before : clock.before->Preferring(common_offset_);
}

void FleetClock::Recall(const Process& process, const Memo& memo) {
  if (!memo.clock) return;
  // Those that shared a clock were left the same reading.
  Clock*& last = of_port_[process.agent->channel().grpc().get()];
  if (last == nullptr || !last->before || last->before->monotonic_ns != memo.clock->monotonic_ns) {
    last = &NewClock(*process.agent);
    last->reference = memo.reference;
    last->is_ours = memo.clock->error_ns == 0;
    last->settled = true;
    last->before = memo.clock;
  }
  of_process_[&process] = last;
}

Task<std::optional<ClockFit>> FleetClock::Correct(const Process& process, const trace::CaptureReport& report,
                                                  bool hurry) {
  Clock*& entry = of_process_[&process];
  if (entry == nullptr) entry = &NewClock(*process.agent);
  Clock& clock = *entry;
  if (!clock.is_ours && !hurry && clock.reference == reference_) {
    const Turns::Turn turn = co_await clock.reader.Take();
    // Those who share a clock stop within moments of each other, and then share this reading too.
    const int64_t nearly_stop = report.stop_unix_ns - (report.stop_unix_ns - report.start_unix_ns) / 8;
    if (!clock.after || clock.after->unix_ns < nearly_stop) {
      const absl::StatusOr<ClockReading> reading = co_await Read(clock.agent, pings_, cancel_);
      if (reading.ok()) clock.after = *reading;
    }
  }
  const std::optional<ClockReading> before = Before(process);
  if (!before && !clock.after) co_return std::nullopt;
  ClockFit fit;
  if (!before) {
    fit = FitClock(clock.after->Preferring(common_offset_), std::nullopt, report.start_unix_ns, report.stop_unix_ns);
  } else if (!clock.is_ours) {
    fit = FitClock(*before, clock.after, report.start_unix_ns, report.stop_unix_ns);
  }
  fit.correction.reference = clock.reference;
  co_return fit;
}

}  // namespace fleetprof::client
