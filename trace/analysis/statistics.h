// Describes samples, and tells whether they differ by more than chance.
#ifndef FLEETPROF_TRACE_ANALYSIS_STATISTICS_H_
#define FLEETPROF_TRACE_ANALYSIS_STATISTICS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace fleetprof::trace {

// Of durations. A percentile is the nearest value that occurred.
struct Distribution {
  uint64_t count = 0;
  int64_t min = 0, p50 = 0, p90 = 0, p99 = 0, max = 0;
  double mean = 0;
};
// Reorders `values`.
Distribution Describe(std::span<int64_t> values);

// 0 if there are no values.
double Median(std::vector<double> values);

// An average, and how far it may be off.
struct Estimate {
  double mean = 0;
  double variance = 0;  // Of the mean.
  double freedom = 0;   // Degrees of it.
};

// The mean of what is left when `trim` of the values are dropped at each end, with Yuen's variance.
Estimate EstimateMean(std::vector<double> values, double trim = 0);

// Welch's estimate of `after` less `before`.
Estimate Difference(const Estimate& before, const Estimate& after);

// The chance of a mean at least this far from 0, on either side, if the true one is 0. Empty with too few values.
std::optional<double> ChanceOfNoise(const Estimate& estimate);

// How far from 0 noise takes the mean with only this chance. Empty with too few values.
std::optional<double> Margin(const Estimate& estimate, double chance);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_STATISTICS_H_
