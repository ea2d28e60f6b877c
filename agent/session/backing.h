// What the flight recorder and FLEETPROF_OUTPUT both do to keep a file that outlives the process.
#ifndef FLEETPROF_AGENT_SESSION_BACKING_H_
#define FLEETPROF_AGENT_SESSION_BACKING_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "agent/ring/ring_file.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

// What is not written straight into the file reaches it at least this often.
inline constexpr std::chrono::milliseconds kTendInterval(100);

// How often a process that was not forked looks at the files of the dead.
inline constexpr std::chrono::seconds kSweepInterval(5);

// And has not called exec since.
bool IsForkedChild();

// Removes old files, and makes one with room for `bytes` of chunks. For a thread of Host::RunApart.
absl::StatusOr<std::unique_ptr<RingFile>> CreateRingFile(Core& core, uint64_t bytes);

// The report in a file's header, which is at most a second old. Not thread-safe.
class Description {
 public:
  // `amend` adds what only the recording's owner knows.
  Description(Core& core, const SourceRunner::Lease& lease, SourceSet sources,
              std::function<void(trace::CaptureReport&)> amend)
      : core_(core), lease_(lease), sources_(sources), amend_(std::move(amend)) {}

  const std::string& Text();

 private:
  Core& core_;
  const SourceRunner::Lease& lease_;
  const SourceSet sources_;
  const std::function<void(trace::CaptureReport&)> amend_;
  std::string text_;
  int64_t made_ns_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_BACKING_H_
