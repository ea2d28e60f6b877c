// Keeps the flight recorder within its overhead limit: estimates its cost, sheds what an OverheadBudget says, and
// remembers when.
//
// Whatever is shed has a range in the ring for as long as that lasts. Only the ring's thread may call Tend. The rest is
// thread-safe.
#ifndef FLEETPROF_AGENT_SESSION_SHEDDER_H_
#define FLEETPROF_AGENT_SESSION_SHEDDER_H_

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>

#include "agent/ring/ring.h"
#include "agent/session/control.h"
#include "agent/session/core.h"
#include "agent/session/overhead.h"

namespace fleetprof::agent {

class Shedder {
 public:
  // The lease and the ring are of these sources and options.
  Shedder(Core& core, Ring& ring, SourceRunner::Lease& lease, SourceSet sources, SourceOptions options, double limit)
      : core_(core), ring_(ring), lease_(lease), sources_(sources), options_(options), limit_(limit) {}
  ~Shedder();

  void SetLimit(double limit) { limit_.store(limit); }

  // Call it several times a second.
  void Tend();

  // While it is held nothing changes, so no source detaches under a cut that is decoding its buffers.
  std::shared_lock<std::shared_mutex> Hold() { return std::shared_lock(changing_); }

  void AddTo(RingStatus& status) const;

  // Says what a report's window lacks. Its sources' numbers of dropped events are then unknown. A crash's
  // window is only a guess, so it gets no times.
  void Explain(trace::CaptureReport& report) const;

 private:
  struct Reading {
    int64_t monotonic_ns;
    int64_t process_cpu_ns;
    int64_t own_cpu_ns;
    Ring::Traffic traffic;
  };

  struct Spell {
    Detail detail;
    int64_t from_unix_ns;
    int64_t until_unix_ns;  // INT64_MAX while it lasts.
    Range range;
  };

  Reading Read() const;
  OverheadBudget::Period Estimate(const Reading& from, const Reading& until) const;
  void Apply();
  bool IsShed(Detail detail) const;
  bool IsDevice(SourceId source) const;
  std::string Name(Detail detail) const;

  Core& core_;
  Ring& ring_;
  SourceRunner::Lease& lease_;
  const SourceSet sources_;
  const SourceOptions options_;
  std::atomic<double> limit_;
  std::shared_mutex changing_;

  // For the ring's thread.
  OverheadBudget budget_;
  std::optional<Reading> last_;
  std::vector<Detail> applied_;
  bool annotates_ = true;

  mutable std::mutex mutex_;
  std::deque<Spell> spells_;
  int64_t forgotten_until_unix_ns_ = 0;  // The end of the last spell that there was no room for.
  double share_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_SHEDDER_H_
