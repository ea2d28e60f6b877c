// What a source of events is to the agent.
//
// A source hooks into something in the process, and its hooks call the Recorder. It is made once and never destroyed,
// so a hook that fires late finds it. Hooks run on the application's threads: they check Recorder::Wants, append, and
// do nothing else. To add a source, add its name to local/source_names.h and its maker to agent/sources/all.cc.
#ifndef FLEETPROF_AGENT_SOURCES_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_SOURCE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "agent/recorder/recorder.h"

namespace fleetprof::trace {
struct CaptureReport;
}  // namespace fleetprof::trace

namespace fleetprof::agent {

class DeviceSource;

// Holds back the application's fork, so that no child inherits a lock that one of our threads had taken:
//
//   { const std::lock_guard no_fork(context.fork_gate); dl_iterate_phdr(...); }
//
// Hold it briefly, and never while waiting for Python's GIL, which the forking thread has. It is not recursive.
class ForkGate {
 public:
  virtual ~ForkGate() = default;
  virtual void lock() = 0;
  virtual void unlock() = 0;
};

// All outlive every source, in forked children too.
struct SourceContext {
  Recorder& recorder;
  ForkGate& fork_gate;

  // A variable as it was when the process started or forked, or null. getenv is not safe on the agent's threads.
  std::function<const char*(const char*)> variable = [](const char*) { return nullptr; };

  // The folder of the agent's own libraries.
  std::string folder;
};

// What the open windows want between them.
struct SourceOptions {
  bool record_shapes = false;
  bool device_calls = true;  // The host's calls to a device's runtime, and not only the work on the device.
  bool operators = true;     // A framework's operators, and not only its steps, collectives and users' ranges.

  bool operator==(const SourceOptions&) const = default;
};

struct Availability {
  bool available = false;
  std::string detail;  // What was found ("PyTorch 2.13.0"), or why the source cannot run.
};

// Attach and Detach are called on a thread that the source has to itself and that shares the application's
// descriptors. They may block: the session goes on without them and reports it. Neither is begun once the process is
// running its exit handlers.
class Source {
 public:
  virtual ~Source() = default;

  // Quick, on any thread, and with no effect on the process. Must not wait for the GIL.
  virtual Availability Probe() = 0;

  // Installs whatever hooks are not installed yet. It is called before a window opens and then as often as every 25 ms,
  // so that a library that loads late is picked up, and must be cheap when there is nothing to do.
  //   UNAVAILABLE   what it traces is not in the process; it will be asked again
  //   other errors  it has failed, and is left alone until the next window
  // The message is shown to the user.
  virtual absl::Status Attach(const SourceOptions& options) = 0;

  // Removes the hooks, once no window wants the source. It may follow a failed Attach, or none.
  virtual void Detach() = 0;

  // Notes how things stand now, in full. It is called as a window closes, and when something seems to hang. On any of
  // the agent's threads, perhaps on several at once, attached or not. It takes a fraction of a second at most, whatever
  // the application does.
  virtual void Sample() {}

  // Adds what it knows of the time between the report's start and stop, other than events. Quick, on any thread.
  virtual void AddToReport(trace::CaptureReport& /*report*/) {}

  // Sentences for the report about what the source could not do since it was last detached. Quick, on any thread.
  virtual std::vector<std::string> Notes() { return {}; }

  // Names that the program has given to its threads through this source, by thread id. Quick, on any thread.
  virtual std::map<int64_t, std::string> ThreadNames() { return {}; }

  // "plugin:NAME", for a source that is not in kSourceNames.
  virtual std::string OwnName() const { return ""; }

  // Called inside fork, in the child. The hooks are inherited, and the thread that ran Attach is gone, perhaps with a
  // lock of the source's in hand. If the source was attached, Attach or Detach follows after a while.
  virtual void AfterFork() {}

  // Not null if its events come in raw buffers: see agent/device/device_source.h.
  virtual DeviceSource* AsDevice() { return nullptr; }
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SOURCES_SOURCE_H_
