#include "hub/metrics.h"

#include <array>

#include "absl/strings/str_format.h"

namespace fleetprof::hub {
namespace {

struct Description {
  std::string_view name, type, help;
};

// In the order of Metric.
constexpr auto kDescriptions = std::to_array<Description>({
    {"requests_total", "counter", "HTTP requests, by route and status."},
    {"request_seconds", "histogram", "Time to make a response, by route."},
    {"captures_total", "counter", "Captures that have ended, by state."},
    {"captured_processes_total", "counter", "Processes in those captures, by outcome."},
    {"index_builds_total", "counter", "Traces that were indexed, by outcome."},
    {"index_queue", "gauge", "Traces that wait to be indexed."},
    {"fleet_processes", "gauge", "Processes at the last discovery, by state."},
    {"runs", "gauge", "Runs at the last listing of the logdir."},
    {"run_bytes", "gauge", "The size of those runs."},
    {"expired_runs_total", "counter", "Runs that retention has removed."},
    {"faults_total", "counter", "Failures of work in the background, by task."},
    {"watched_processes", "gauge", "Processes that have a Watch stream, and those that cannot be reached."},
    {"triggers_total", "counter", "Triggers over the lives of the watched processes, by outcome."},
    {"discarded_snapshots_total", "counter", "Snapshots that they lost before anyone collected them."},
    {"incidents_total", "counter", "Incidents that this hub has saved, by state."},
});
constexpr std::array kBuckets = {0.005, 0.02, 0.05, 0.2, 1.0, 5.0};

}  // namespace

void Metrics::Add(Metric counter, std::string_view labels, double amount) {
  const std::scoped_lock lock(mutex_);
  series_[counter][std::string(labels)].value += amount;
}

void Metrics::Set(Metric gauge, std::string_view labels, double value) {
  const std::scoped_lock lock(mutex_);
  series_[gauge][std::string(labels)].value = value;
}

void Metrics::Observe(Metric histogram, std::string_view labels, double value) {
  const std::scoped_lock lock(mutex_);
  Series& series = series_[histogram][std::string(labels)];
  series.value += value;
  ++series.count;
  for (const double limit : kBuckets) series.buckets[limit] += value <= limit ? 1 : 0;
}

std::string Metrics::Text() const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (const auto& [metric, by_labels] : series_) {
    const Description& about = kDescriptions[static_cast<size_t>(metric)];
    const std::string name = "fleetprof_hub_" + std::string(about.name);
    absl::StrAppendFormat(&text, "# HELP %s %s\n# TYPE %s %s\n", name, about.help, name, about.type);
    for (const auto& [labels, series] : by_labels) {
      if (series.buckets.empty()) {
        absl::StrAppendFormat(&text, "%s%s %.15g\n", name, labels.empty() ? "" : "{" + labels + "}", series.value);
        continue;
      }
      for (const auto& [limit, count] : series.buckets)
        absl::StrAppendFormat(&text, "%s_bucket{%s,le=\"%g\"} %d\n", name, labels, limit, count);
      absl::StrAppendFormat(&text, "%1$s_bucket{%2$s,le=\"+Inf\"} %3$d\n%1$s_count{%2$s} %3$d\n%1$s_sum{%2$s} %4$.9g\n",
                            name, labels, series.count, series.value);
    }
  }
  return text;
}

}  // namespace fleetprof::hub
