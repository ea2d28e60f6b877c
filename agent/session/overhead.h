// Decides what the flight recorder leaves out, so that on average it stays within its share of CPU time.
//
//   budget.Spend({.wall_ns = ..., .process_cpu_ns = ..., .costs = {{detail, ns}, ...}}, limit);
//   for (const Detail& detail : budget.shed()) ...
//
// It is a bucket that fills at the limit, and holds ten seconds' worth. When that is empty, the dearest details are
// shed until the rest is within the limit. Each time that it is full again, the last of them comes back. So a short
// burst sheds nothing, and a detail that is always too dear is recorded for part of the time. Not thread-safe.
#ifndef FLEETPROF_AGENT_SESSION_OVERHEAD_H_
#define FLEETPROF_AGENT_SESSION_OVERHEAD_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "local/source_names.h"

namespace fleetprof::agent {

// A part of what a source records. Of one source's, an earlier part is shed before a later one.
struct Detail {
  enum Part : uint8_t { kShapes, kOperators, kDeviceCalls, kRest };

  SourceId source;
  Part part;

  bool operator==(const Detail&) const = default;
};

class OverheadBudget {
 public:
  struct Period {
    int64_t wall_ns = 0;
    int64_t process_cpu_ns = 0;
    std::vector<std::pair<Detail, double>> costs;  // In nanoseconds.
    double fixed_ns = 0;                           // What no shedding would save. It counts only in share().
  };

  // `limit` is a share of the process's CPU time, or of one core if it used less. 0 is none.
  void Spend(Period period, double limit);

  // In the order in which they were shed.
  const std::vector<Detail>& shed() const { return shed_; }

  // That of the last period.
  double share() const { return share_; }

 private:
  std::vector<Detail> shed_;
  double spent_ns_ = 0;  // How far the bucket is from full.
  double share_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_OVERHEAD_H_
