// One thread's open calls, which pairs each return with its call.
#ifndef FLEETPROF_AGENT_SOURCES_PYTHON_CALL_STACK_H_
#define FLEETPROF_AGENT_SOURCES_PYTHON_CALL_STACK_H_

#include <cstddef>
#include <vector>

#include "agent/recorder/event.h"

namespace fleetprof::agent::python {

class CallStack {
 public:
  // Far beyond Python's recursion limit. It bounds what is lost to greenlets that never return.
  static constexpr size_t kMaxDepth = 1 << 16;

  bool full() const { return calls_.size() == kMaxDepth; }

  // The result is valid until the next change.
  Range& Push(const void* code, Range range) { return calls_.emplace_back(code, range).range; }

  // The innermost open call of this code, or an empty range for a call that began before tracing did. It need not be on
  // top: greenlets take turns on one thread.
  Range Pop(const void* code) {
    for (auto call = calls_.end(); call != calls_.begin();) {
      if ((--call)->code != code) continue;
      const Range range = call->range;
      calls_.erase(call);
      return range;
    }
    return {};
  }

  void Clear() { calls_.clear(); }

 private:
  struct Call {
    const void* code;
    Range range;
  };

  std::vector<Call> calls_;
};

}  // namespace fleetprof::agent::python

#endif  // FLEETPROF_AGENT_SOURCES_PYTHON_CALL_STACK_H_
