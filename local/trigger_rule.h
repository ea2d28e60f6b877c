// When the flight recorder keeps a snapshot by itself.
//
//   request>2s          a range of that name took longer
//   step>3x             it took more than 3 times its running median
//   step>3x+100ms       and 100 ms on top of that
//   gloo:*>30s:open     it is still open after that long
//
// A name that ends in * stands for every name that begins so. `step` also stands for the process's steps.
#ifndef FLEETPROF_LOCAL_TRIGGER_RULE_H_
#define FLEETPROF_LOCAL_TRIGGER_RULE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "local/values.h"

namespace fleetprof::local {

inline constexpr size_t kMaxTriggerRules = 32;

// The limit is `times` the running median, plus `ns`.
struct TriggerRule {
  std::string text;
  std::string name;
  bool is_prefix = false;
  double times = 0;
  int64_t ns = 0;
  bool while_open = false;
};

Parsed<TriggerRule> ParseTriggerRule(std::string_view text);

// Checks rules that are parted by commas, and returns each one's text. A name may have commas in it. "off" is no rule.
Parsed<std::vector<std::string>> SplitTriggerRules(std::string_view text);

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_TRIGGER_RULE_H_
