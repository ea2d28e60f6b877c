// A few kilobytes that stand in for a trace: what the agent's Summarize returns. proto/agent.proto documents the
// fields.
#ifndef FLEETPROF_TRACE_DIGEST_H_
#define FLEETPROF_TRACE_DIGEST_H_

#include <cstdint>
#include <string>
#include <vector>

namespace fleetprof::trace {

struct Digest {
  struct Name {
    std::string name;
    bool on_device = false;
    bool collective = false;
    uint64_t calls = 0;
    int64_t self_ns = 0;
    int64_t longest_ns = 0;

    bool operator==(const Name&) const = default;
  };

  int64_t self_ns = 0;
  int64_t collective_ns = 0;
  uint64_t collective_calls = 0;
  std::vector<Name> names;

  bool operator==(const Digest&) const = default;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_DIGEST_H_
