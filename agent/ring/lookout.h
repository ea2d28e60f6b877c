// Holds ranges to the rules of local/trigger_rule.h, as the ring's thread reads them. So a rule costs the application's
// threads nothing.
//
//   lookout.SetTime(opened, now);
//   lookout.See(range, end, watched);     // for each new range
//   lookout.Check(watched, now_ticks);    // again and again
//
// Not thread-safe.
#ifndef FLEETPROF_AGENT_RING_LOOKOUT_H_
#define FLEETPROF_AGENT_RING_LOOKOUT_H_

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/recorder/clock.h"
#include "agent/recorder/event.h"
#include "local/trigger_rule.h"

namespace fleetprof::agent {

// A range that has broken a rule.
struct Sighting {
  std::string_view rule;
  std::string_view name;
  uint32_t thread_id = 0;
  bool is_open = false;
  bool is_repeat = false;  // It was offered before, and refused.
  int64_t start_unix_ns = 0;
  int64_t end_unix_ns = 0;
  int64_t limit_ns = 0;
  int64_t median_ns = 0;
};

class Lookout {
 public:
  // A multiple of the median is no limit until this many ranges have ended. The median is of the last kHistory.
  static constexpr uint64_t kFewestForMedian = 16;
  static constexpr size_t kHistory = 64;

  struct Place {
    char* record;
    const char* name_record;
    uint32_t thread_id;
    uint64_t start_ticks;
  };

  // A range that was open when it was last seen. The caller keeps its chunk.
  struct Watched {
    enum State : uint8_t { kQuiet, kRefused, kTaken };

    Place place;
    uint8_t rule;
    StepOrigin origin;  // Not kNone if it is watched for being a step.
    State state = kQuiet;
  };

  // `offer` must be quick. If it returns false for a range that is open, it is offered that range again.
  Lookout(const std::vector<local::TriggerRule>& rules, std::string step_scope,
          std::function<bool(const Sighting&)> offer);

  void SetTime(const Anchor& opened, const Anchor& now);

  // `end` is that of its chunk::EventRecord.
  void See(const Place& place, uint64_t end, std::vector<Watched>& watched);

  // Removes those that have ended.
  void Check(std::vector<Watched>& watched, uint64_t now_ticks);

 private:
  // Lengths are in ticks.
  struct Rule : local::TriggerRule {
    bool takes_steps = false;
    std::array<uint64_t, kHistory> lengths{};
    uint64_t ended = 0;
    uint64_t median = 0;
    uint64_t limit = UINT64_MAX;
  };

  void SetLimit(Rule& rule) const;
  void Ended(const Watched& range, uint64_t end_ticks);
  bool Offer(const Watched& range, uint64_t end_ticks, bool is_open) const;
  bool IsCurrent(const Watched& range) const { return range.origin == StepOrigin::kNone || range.origin == origin_; }

  std::vector<Rule> rules_;
  const std::string step_scope_;
  const std::function<bool(const Sighting&)> offer_;
  StepOrigin origin_ = StepOrigin::kNone;  // The best so far.
  Anchor opened_;
  Anchor now_;
  double ns_per_tick_ = 1;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_LOOKOUT_H_
