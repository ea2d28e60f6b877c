// The terms on which a chunk is lent to a device's tracer. They are kept outside the chunk, where the tracer cannot
// write.
#ifndef FLEETPROF_AGENT_RECORDER_LOAN_H_
#define FLEETPROF_AGENT_RECORDER_LOAN_H_

#include <cstdint>

#include "local/source_names.h"

namespace fleetprof::agent {

struct Loan {
  // | time: 51 | paid: 8 | source: 4 | is_out |. The time is in ticks, of which the highest bits are lost.
  static constexpr int kTimeShift = 13;

  static Loan Unpack(uint64_t word) {
    return {(word & 1) != 0, static_cast<SourceId>(word >> 1 & 15), static_cast<uint8_t>(word >> 5),
            word >> kTimeShift};
  }
  uint64_t Pack() const {
    return ticks << kTimeShift | uint64_t{paid} << 5 | static_cast<uint64_t>(source) << 1 | is_out;
  }

  // Right for times that are less than about four days apart.
  bool MadeSince(uint64_t other_ticks) const { return static_cast<int64_t>((ticks - other_ticks) << kTimeShift) >= 0; }

  bool is_out;
  SourceId source;
  uint8_t paid;  // The windows that paid for it then.
  uint64_t ticks;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_LOAN_H_
