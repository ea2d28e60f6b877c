// Remembers how much CPU time each thread had used, at enough moments to tell its share of any window of the past.
//
//   history.Add(reading);  ...
//   const CpuReading& before = history.Nearest(window_start, now);
//
// Readings thin out with age, so its memory is bounded and its error is a fraction of the window. Not thread-safe.
#ifndef FLEETPROF_AGENT_SOURCES_THREADS_CPU_HISTORY_H_
#define FLEETPROF_AGENT_SOURCES_THREADS_CPU_HISTORY_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/threads_report.h"

namespace fleetprof::agent::threads {

struct CpuReading {
  struct Thread {
    pid_t id = 0;
    int64_t cpu_ns = 0;
    int64_t still_since_ns = 0;  // On the monotonic clock. CpuHistory::Add sets it.
  };

  // Null if the thread did not exist.
  const Thread* Find(int64_t id) const;

  int64_t unix_ns = 0;
  int64_t monotonic_ns = 0;
  int64_t process_cpu_ns = 0;
  std::optional<trace::Throttling> throttling;
  std::vector<Thread> threads;  // In order of id.
};

class CpuHistory {
 public:
  static constexpr size_t kMostReadings = 48;
  static constexpr size_t kMostEntries = 16'384;  // Over all readings, unless there are only four.

  void Add(CpuReading reading);

  const std::vector<CpuReading>& readings() const { return readings_; }

  // Of the readings before `until_unix_ns`, or else the first. There must be one.
  const CpuReading& Nearest(int64_t unix_ns, int64_t until_unix_ns) const;

 private:
  void Thin();

  std::vector<CpuReading> readings_;  // The oldest first.
};

}  // namespace fleetprof::agent::threads

#endif  // FLEETPROF_AGENT_SOURCES_THREADS_CPU_HISTORY_H_
