#include "client/clock.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace fleetprof::client {
namespace {

// An agent reads its two clocks one after the other, and may be interrupted in between.
constexpr int64_t kLeastStepNs = 20'000'000;

// The protocol's limit. Two readings that are farther apart are not of the same clock.
constexpr double kWildestDrift = 0.1;

}  // namespace

int64_t CommonOffset(std::span<const ClockReading> readings) {
  std::vector<std::pair<int64_t, bool>> edges;  // The offset, and whether an interval ends there.
  for (const ClockReading& reading : readings) {
    edges.emplace_back(reading.offset_ns - reading.error_ns, false);
    edges.emplace_back(reading.offset_ns + reading.error_ns, true);
  }
  std::ranges::sort(edges);
  int64_t best = 0;
  ptrdiff_t most = std::ranges::count_if(readings, [](const ClockReading& reading) { return reading.Allows(0); });
  ptrdiff_t depth = 0;
  for (size_t i = 0; i < edges.size(); ++i) {
    depth += edges[i].second ? -1 : 1;
    if (depth <= most) continue;
    most = depth;
    best = edges[i].first + (edges[i + 1].first - edges[i].first) / 2;
  }
  return best;
}

ClockFit FitClock(const ClockReading& first, const std::optional<ClockReading>& second, int64_t start_unix_ns,
                  int64_t stop_unix_ns) {
  const auto start = static_cast<double>(start_unix_ns - first.unix_ns);
  const auto stop = static_cast<double>(stop_unix_ns - first.unix_ns);
  const int64_t slack = std::llround(kWorstDrift * std::max(std::abs(start), std::abs(stop)));
  ClockFit fit{.correction = {.offset_ns = first.offset_ns, .error_ns = first.error_ns + slack}};
  if (!second) return fit;

  // A trace's times follow the monotonic clock from its start on, so a step must not be taken for drift.
  ClockReading last = *second;
  const int64_t step = (last.unix_ns - first.unix_ns) - (last.monotonic_ns - first.monotonic_ns);
  if (std::abs(step) >= kLeastStepNs) {
    fit.step_ns = step;
    last.unix_ns -= step;
    last.offset_ns += step;
  }
  last = last.Preferring(first.offset_ns);
  const auto span = static_cast<double>(last.unix_ns - first.unix_ns);
  const int64_t change = last.offset_ns - first.offset_ns;
  if (span <= 0 || static_cast<double>(std::abs(change)) > kWildestDrift * span) {
    fit.correction.error_ns += std::abs(change) + std::abs(fit.step_ns);
    return fit;
  }
  const double drift = static_cast<double>(change) / span;
  const auto error_at = [&](double time) {
    const double weight = time / span;
    return std::abs(1 - weight) * static_cast<double>(first.error_ns) +
           std::abs(weight) * static_cast<double>(last.error_ns);
  };
  // Nothing tells whether a step came before the start, which it would have moved, or after.
  fit.correction = {.offset_ns = first.offset_ns + std::llround(drift * start),
                    .drift_ppb = drift * 1e9,
                    .error_ns = std::llround(std::max(error_at(start), error_at(stop))) + std::abs(fit.step_ns)};
  if (fit.step_ns != 0 || change != 0) return fit;
  // In a large fleet the first reading is a rough one, taken while the client was busy with all the others.
  const ClockFit by_last = FitClock(last, std::nullopt, start_unix_ns, stop_unix_ns);
  return by_last.correction.error_ns < fit.correction.error_ns ? by_last : fit;
}

}  // namespace fleetprof::client
