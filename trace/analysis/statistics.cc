#include "trace/analysis/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fleetprof::trace {
namespace {

// The regularised incomplete beta function, from its continued fraction by Lentz's method.
double IncompleteBeta(double a, double b, double x) {
  if (x <= 0 || x >= 1) return x <= 0 ? 0 : 1;
  if (x > (a + 1) / (a + b + 2)) return 1 - IncompleteBeta(b, a, 1 - x);
  const auto not_zero = [](double value) { return std::abs(value) < 1e-300 ? 1e-300 : value; };
  const auto log_gamma = [](double value) {
    int sign = 0;
    return lgamma_r(value, &sign);
  };
  double fraction = 1, c = 1, d = 0;
  for (int i = 1; i < 1000; ++i) {
    const int m = i / 2;
    const double term = i % 2 == 0 ? m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
                                   : -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
    d = 1 / not_zero(1 + term * d);
    c = not_zero(1 + term / c);
    fraction *= c * d;
    if (std::abs(c * d - 1) < 1e-12) break;
  }
  return std::exp(log_gamma(a + b) - log_gamma(a) - log_gamma(b) + a * std::log(x) + b * std::log1p(-x)) / a / fraction;
}

double StudentTails(double t, double freedom) { return IncompleteBeta(freedom / 2, 0.5, freedom / (freedom + t * t)); }

}  // namespace

Distribution Describe(std::span<int64_t> values) {
  if (values.empty()) return {};
  Distribution result = {.count = values.size(), .min = std::ranges::min(values), .max = std::ranges::max(values)};
  for (const int64_t value : values) result.mean += static_cast<double>(value);
  result.mean /= static_cast<double>(values.size());
  const auto percentile = [&](size_t percent) {
    const auto nearest = values.begin() + static_cast<ptrdiff_t>((values.size() * percent + 99) / 100 - 1);
    std::ranges::nth_element(values, nearest);
    return *nearest;
  };
  result.p50 = percentile(50);
  result.p90 = percentile(90);
  result.p99 = percentile(99);
  return result;
}

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

Estimate EstimateMean(std::vector<double> values, double trim) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const auto dropped = static_cast<ptrdiff_t>(trim * static_cast<double>(values.size()));
  const auto first = values.begin() + dropped;
  const auto last = values.end() - dropped;
  const auto kept = static_cast<double>(last - first);
  Estimate estimate = {.mean = std::accumulate(first, last, 0.0) / kept, .freedom = kept - 1};
  if (kept < 2) return estimate;
  std::fill(values.begin(), first, *first);
  std::fill(last, values.end(), *(last - 1));
  const double centre = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (const double value : values) estimate.variance += (value - centre) * (value - centre) / (kept * (kept - 1));
  return estimate;
}

Estimate Difference(const Estimate& before, const Estimate& after) {
  Estimate result = {after.mean - before.mean, before.variance + after.variance,
                     std::min(before.freedom, after.freedom)};
  if (result.freedom >= 1 && result.variance > 0) {
    result.freedom =
        result.variance * result.variance /
        (before.variance * before.variance / before.freedom + after.variance * after.variance / after.freedom);
  }
  return result;
}

std::optional<double> ChanceOfNoise(const Estimate& estimate) {
  if (estimate.freedom < 1) return std::nullopt;
  if (estimate.variance <= 0) return estimate.mean == 0 ? 1 : 0;
  return StudentTails(estimate.mean / std::sqrt(estimate.variance), estimate.freedom);
}

std::optional<double> Margin(const Estimate& estimate, double chance) {
  if (estimate.freedom < 1) return std::nullopt;
  double low = 0.1, high = 1e9;
  for (int i = 0; i < 28; ++i) {
    const double middle = std::sqrt(low * high);
    (StudentTails(middle, estimate.freedom) > chance ? low : high) = middle;
  }
  return high * std::sqrt(estimate.variance);
}

}  // namespace fleetprof::trace
