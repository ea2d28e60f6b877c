#include "agent/session/overhead.h"

#include <algorithm>

namespace fleetprof::agent {
namespace {

constexpr double kBucketNs = 10e9;

// One dreadful second is not paid off for ever.
constexpr double kMostBucketsOwed = 30;

}  // namespace

void OverheadBudget::Spend(Period period, double limit) {
  const auto base_ns = static_cast<double>(std::max({period.wall_ns, period.process_cpu_ns, int64_t{1}}));
  std::vector<std::pair<Detail, double>>& costs = period.costs;
  double cost_ns = 0;
  for (const auto& [detail, ns] : costs) cost_ns += ns;
  share_ = (cost_ns + period.fixed_ns) / base_ns;
  if (limit == 0) {
    spent_ns_ = 0;
    return shed_.clear();
  }
  const double allowed_ns = limit * base_ns;
  const double bucket_ns = allowed_ns * kBucketNs / static_cast<double>(std::max<int64_t>(period.wall_ns, 1));
  spent_ns_ = std::clamp(spent_ns_ + cost_ns - allowed_ns, 0.0, kMostBucketsOwed * bucket_ns);
  if (spent_ns_ == 0 && !shed_.empty()) shed_.pop_back();
  if (spent_ns_ <= bucket_ns) return;

  // What has just been shed may still have cost something, and will not again.
  std::erase_if(costs, [&](const auto& cost) {
    const bool is_gone = cost.second <= 0 || std::ranges::find(shed_, cost.first) != shed_.end();
    cost_ns -= is_gone ? cost.second : 0;
    return is_gone;
  });
  while (cost_ns > allowed_ns && !costs.empty()) {
    auto next = std::ranges::max_element(costs, {}, &std::pair<Detail, double>::second);
    for (auto other = costs.begin(); other != costs.end(); ++other) {
      if (other->first.source == next->first.source && other->first.part < next->first.part) next = other;
    }
    shed_.push_back(next->first);
    cost_ns -= next->second;
    costs.erase(next);
  }
}

}  // namespace fleetprof::agent
