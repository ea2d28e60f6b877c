#include "trace/analysis/waiting.h"

#include <algorithm>
#include <cmath>

#include "trace/analysis/statistics.h"

namespace fleetprof::trace {
namespace {

using Calls = std::vector<CollectiveCall>;

constexpr ptrdiff_t kShiftsTried = 64;
constexpr ptrdiff_t kCallsCompared = 256;
constexpr size_t kFewestSteps = 8;
constexpr size_t kRoundsWithoutSteps = 32;

// How unsteady the distance between the ends of a[i] and b[i + shift] is. For the same collectives it is steady.
double Mismatch(const Calls& a, const Calls& b, ptrdiff_t shift) {
  const ptrdiff_t first = std::max<ptrdiff_t>(0, -shift);
  const ptrdiff_t count = std::min(std::ssize(a), std::ssize(b) - shift) - first;
  if (count < std::max<ptrdiff_t>(3, std::min(std::ssize(a), std::ssize(b)) / 2)) return INFINITY;
  std::vector<double> distances;
  for (ptrdiff_t i = first; i < first + count; i += std::max<ptrdiff_t>(1, count / kCallsCompared) | 1) {
    distances.push_back(static_cast<double>(b[i + shift].end - b[0].end) - static_cast<double>(a[i].end - a[0].end));
  }
  const double usual = Median(distances);
  double sum = 0;
  for (const double distance : distances) sum += std::abs(distance - usual);
  return sum / static_cast<double>(distances.size());
}

// Captures do not begin at the same collective on every rank. Returns the shift for which b[i + shift] is a[i].
ptrdiff_t Align(const Calls& a, const Calls& b, double b_epoch_less_a) {
  // If the clocks agree, the call that ends nearest to the middle one is the same call.
  const ptrdiff_t middle = std::ssize(a) / 2;
  const auto distance = [&](const CollectiveCall& call) {
    return std::abs(static_cast<double>(call.end) + b_epoch_less_a - static_cast<double>(a[middle].end));
  };
  const ptrdiff_t by_clock = std::ranges::min_element(b, {}, distance) - b.begin() - middle;
  const double clock_mismatch = Mismatch(a, b, by_clock);
  ptrdiff_t best = std::isinf(clock_mismatch) ? 0 : by_clock;
  // Another shift must fit clearly better.
  double least = Mismatch(a, b, best) / 2;
  for (const ptrdiff_t around : {by_clock, ptrdiff_t{0}}) {
    for (ptrdiff_t shift = around - kShiftsTried; shift <= around + kShiftsTried; ++shift) {
      if (const double mismatch = Mismatch(a, b, shift); mismatch < least) {
        least = mismatch;
        best = shift;
      }
    }
    if (by_clock == 0) break;
  }
  return best;
}

// One name's calls on every rank. The first rank's calls from `first` to `last` are there on all.
struct Matched {
  std::vector<const Calls*> calls;
  std::vector<ptrdiff_t> shifts;
  ptrdiff_t first = 0;
  ptrdiff_t last = 0;
};

std::vector<Matched> Match(std::span<const Profile* const> ranks) {
  std::vector<Matched> all;
  for (const CollectiveSeries& series : ranks[0]->collectives) {
    Matched matched = {.last = std::ssize(series.calls)};
    for (const Profile* rank : ranks) {
      const auto found = std::ranges::lower_bound(rank->collectives, series.name, {}, &CollectiveSeries::name);
      if (found == rank->collectives.end() || found->name != series.name) break;
      const ptrdiff_t shift =
          rank == ranks[0]
              ? 0
              : Align(series.calls, found->calls, static_cast<double>(rank->epoch_unix_ns - ranks[0]->epoch_unix_ns));
      matched.calls.push_back(&found->calls);
      matched.shifts.push_back(shift);
      matched.first = std::max(matched.first, -shift);
      matched.last = std::min(matched.last, std::ssize(found->calls) - shift);
    }
    if (matched.calls.size() == ranks.size() && matched.first < matched.last) all.push_back(std::move(matched));
  }
  return all;
}

}  // namespace

Waiting MeasureWaiting(std::span<const Profile* const> ranks) {
  const std::vector<Matched> all = Match(ranks);
  std::vector<int64_t> ends;
  for (const Matched& matched : all) {
    for (ptrdiff_t i = matched.first; i < matched.last; ++i) ends.push_back((*matched.calls[0])[i].end);
  }
  Waiting waiting = {.collectives = ends.size(), .time = std::vector<std::vector<double>>(ranks.size())};
  if (ends.empty()) return waiting;
  std::ranges::sort(ends);

  // Round i takes the calls that end after edges[i], up to and with edges[i + 1]. What precedes the first edge is left
  // out, and so is a barrier in which the ranks met as they started.
  const Profile& first = *ranks[0];
  std::vector<int64_t> edges;
  std::ranges::copy_if(first.step_starts, std::back_inserter(edges),
                       [&](int64_t start) { return start >= ends.front() && start <= ends.back(); });
  waiting.rounds_are_steps = edges.size() > kFewestSteps && ends.size() >= edges.size() - 1;
  if (!waiting.rounds_are_steps) {
    const size_t rounds = std::min(ends.size() - 1, kRoundsWithoutSteps);
    edges.clear();
    for (size_t i = 0; i <= rounds && rounds > 0; ++i) edges.push_back(ends[i * (ends.size() - 1) / rounds]);
  }
  if (edges.size() < 2) return waiting;
  waiting.round_time = static_cast<double>(edges.back() - edges.front()) / static_cast<double>(edges.size() - 1);
  for (std::vector<double>& rounds : waiting.time) rounds.resize(edges.size() - 1);
  for (const Matched& matched : all) {
    for (ptrdiff_t i = matched.first; i < matched.last; ++i) {
      const auto edge = std::ranges::lower_bound(edges, (*matched.calls[0])[i].end);
      if (edge == edges.begin() || edge == edges.end()) continue;
      for (size_t rank = 0; rank < ranks.size(); ++rank) {
        waiting.time[rank][edge - edges.begin() - 1] +=
            static_cast<double>((*matched.calls[rank])[i + matched.shifts[rank]].time);
      }
    }
  }
  return waiting;
}

}  // namespace fleetprof::trace
