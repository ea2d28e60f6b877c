// Sums a process's time by call stack. A device's work hangs below the stack that launched it.
#ifndef FLEETPROF_TRACE_ANALYSIS_FLAME_H_
#define FLEETPROF_TRACE_ANALYSIS_FLAME_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/model/trace.h"

namespace fleetprof::trace {

// Times include the frames below. The first frame is the root, and every other follows its parent.
struct Frame {
  uint32_t parent = 0;
  std::string name;
  Kind kind = Kind::kScope;
  uint64_t calls = 0;
  double host = 0;
  double device = 0;
};
using Flame = std::vector<Frame>;

// Both leave out frames that are too narrow to matter, or very deep. Their time stays in their parents.
Flame MakeFlame(const Symbols& symbols, const Process& process);
Flame MergeFlames(std::span<const Flame> flames);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_FLAME_H_
