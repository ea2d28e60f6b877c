// The limits that a container or a job puts on this process, in either version of Linux's control groups.
#ifndef FLEETPROF_AGENT_SESSION_CGROUP_H_
#define FLEETPROF_AGENT_SESSION_CGROUP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/threads_report.h"

namespace fleetprof::agent {

struct MemoryLimit {
  std::string group;  // Equal in all processes that share the limit.
  uint64_t limit_bytes = 0;
  uint64_t used_bytes = 0;  // Without the page cache that the kernel can drop.
};

// Reads the files afresh at each call. `root` stands for "/".
class Cgroup {
 public:
  explicit Cgroup(std::string root = "") : root_(std::move(root)) {}

  // Of the groups above the process, the one with the least room. Empty if none has a limit.
  std::optional<MemoryLimit> Memory() const;

  // The smallest CPU quota above the process, in cores.
  std::optional<double> Cores() const;

  // That quota, and how often it has held back its group since the group was made.
  std::optional<trace::Throttling> Throttling() const;

 private:
  // The folders of the process's group and its ancestors that can be seen from here.
  std::vector<std::string> Folders(const std::string& controller) const;

  std::string root_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_CGROUP_H_
