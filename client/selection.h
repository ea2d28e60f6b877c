// Chooses among the processes of a fleet.
#ifndef FLEETPROF_CLIENT_SELECTION_H_
#define FLEETPROF_CLIENT_SELECTION_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/report.h"

namespace fleetprof::client {

// "KEY=VALUE", "KEY!=VALUE", or "KEY" for any value.
struct LabelRule {
  static absl::StatusOr<LabelRule> Parse(std::string_view text);

  std::string key;
  std::optional<std::string> value;
  bool negated = false;
};

struct RankRange {
  // "0-3,8".
  static absl::StatusOr<std::vector<RankRange>> ParseList(std::string_view text);

  int64_t first = 0;
  int64_t last = 0;
};

// A process passes if it meets every label rule, has one of the ranks, and has the text in its command.
struct Filter {
  bool empty() const { return labels.empty() && ranks.empty() && command.empty(); }
  bool Passes(const trace::Identity& identity) const;

  // False if these labels rule a process out, whatever others it has.
  bool MayPass(const std::map<std::string, std::string>& known_labels) const;

  std::vector<LabelRule> labels;
  std::vector<RankRange> ranks;
  std::string command;
};

// One of several clients that split a fleet between them. An endpoint's shard follows from its address alone, so
// clients whose lists differ still agree on what they have in common.
struct Shard {
  // "I/N", with I from 0.
  static absl::StatusOr<Shard> Parse(std::string_view text);

  bool Holds(std::string_view address) const;

  // "2/8", or "" for the whole fleet.
  std::string Name() const;

  uint32_t index = 0;
  uint32_t count = 1;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_SELECTION_H_
