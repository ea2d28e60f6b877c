// Says what changed between two traces or runs, and which of the changes are more than noise.
#ifndef FLEETPROF_TRACE_ANALYSIS_DIFF_H_
#define FLEETPROF_TRACE_ANALYSIS_DIFF_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/analysis/profile.h"

namespace fleetprof::trace {

// What makes traces of different lengths comparable.
enum class DiffBasis : uint8_t {
  kStep,   // Time for each step.
  kCall,   // Time for as many calls of each name as the second trace has.
  kTrace,  // Time in all, for traces of the same work.
};

enum class Verdict : uint8_t {
  kSlower,
  kFaster,
  kNoise,      // Within what the samples' own spread explains, or too small to matter.
  kUncertain,  // There are too few samples to tell.
};

// "step" and "slower", as JSON spells them.
std::string_view DiffBasisName(DiffBasis basis);
std::string_view VerdictName(Verdict verdict);

struct Change {
  double effect() const { return after - before; }

  std::string name;
  Kind kind = Kind::kScope;
  // Nanoseconds of self time, and calls, on the diff's basis.
  double before = 0;
  double after = 0;
  double calls_before = 0;
  double calls_after = 0;
  std::optional<double> margin;  // An effect within it is noise.
  bool trimmed = false;          // The times leave out the fastest and the slowest tenth of the samples.
  Verdict verdict = Verdict::kNoise;
};

struct Diff {
  // Whether the whole got slower by more than `share`. With too few samples to rule it out, it did.
  bool SlowerBy(double share) const;

  DiffBasis basis = DiffBasis::kStep;
  uint64_t steps_before = 0;
  uint64_t steps_after = 0;
  Change whole;                 // The step's time, or the sum of the work.
  std::vector<Change> changes;  // Noise last, and otherwise the largest effect first.
};

// The processes of a run are averaged. With no basis given, it is steps if both sides have them, and else calls.
absl::StatusOr<Diff> Compare(std::span<const Profile> before, std::span<const Profile> after,
                             std::optional<DiffBasis> basis = {});

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_DIFF_H_
