// Names the processes of a run that hold the others back, and says in what they differ.
#ifndef FLEETPROF_TRACE_ANALYSIS_STRAGGLERS_H_
#define FLEETPROF_TRACE_ANALYSIS_STRAGGLERS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/analysis/profile.h"

namespace fleetprof::trace {

enum class StragglerMethod : uint8_t {
  kCollectives,  // The others wait for it.
  kReplicas,     // It takes longer over the same calls.
};

// A place where a straggler spends more than a usual process.
struct Excess {
  std::string name;          // Empty for time outside every range.
  std::optional<Kind> kind;  // Likewise.
  // Nanoseconds: for each round with collectives, and for each call among replicas.
  double time = 0;
  double usual = 0;
  double share = 0;  // Of the straggler's delay.
};

struct RankVerdict {
  std::string name;
  std::string file;
  Identity identity;
  // With collectives: the share of the time that the others wait for it. Among replicas: how much longer it takes.
  double delay = 0;
  double time = 0;  // In collectives for each round, or in the calls that were compared.
  double usual = 0;
  uint64_t rounds_last = 0;  // In which its time in collectives was the shortest.
  bool is_straggler = false;
  bool is_suspect = false;     // Late enough, but in too few samples or too unsteadily to be sure.
  std::vector<Excess> causes;  // Of a straggler or a suspect, the largest first.
};

struct Stragglers {
  StragglerMethod method = StragglerMethod::kCollectives;
  double threshold = 0;
  uint64_t collectives = 0;
  uint64_t rounds = 0;
  bool rounds_are_steps = false;
  double round_time = 0;
  std::vector<RankVerdict> ranks;     // Stragglers first, and then by delay.
  std::vector<std::string> left_out;  // Processes that are like no other, such as a launcher.
  std::vector<std::string> warnings;
};

// A delay below `threshold` is not reported. It defaults to 10% with collectives, and to 25% among replicas, whose
// loads and machines differ. Replicas are best compared on profiles that were read with shapes.
absl::StatusOr<Stragglers> FindStragglers(std::span<const Profile> profiles, std::optional<double> threshold = {});

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_STRAGGLERS_H_
