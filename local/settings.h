// The FLEETPROF_* variables.
//
//   const Settings settings = ReadSettings();
//   for (const std::string& problem : settings.problems) Complain(problem);
#ifndef FLEETPROF_LOCAL_SETTINGS_H_
#define FLEETPROF_LOCAL_SETTINGS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "local/source_names.h"
#include "local/values.h"

namespace fleetprof::local {

inline constexpr uint64_t kDefaultBufferBytes = uint64_t{256} << 20;

// Who may come in through the TCP port. docs/security.md describes it.
struct Access {
  std::string tls_cert;
  std::string tls_key;  // The certificate's file, unless it is set.
  std::string tls_ca;
  std::vector<std::string> tls_clients;
  std::string token_file;
  bool trust_loopback = false;
};

// What no client can exceed.
struct Limits {
  uint64_t max_buffer = uint64_t{4} << 30;
  uint64_t max_request = uint64_t{256} << 10;
  int64_t max_connections = 128;
  int64_t max_calls = 256;
};

// When the flight recorder keeps a snapshot, and of what. Times are nanoseconds, of at most kLongestTriggerTime.
struct TriggerSettings {
  std::vector<std::string> rules;  // See local/trigger_rule.h.
  int64_t before = 5'000'000'000;
  int64_t after = 1'000'000'000;
  int64_t interval = 30'000'000'000;  // The least time from one to the next.
};
inline constexpr int64_t kLongestTriggerTime = int64_t{86400} * 1'000'000'000;

// A duration within that, or "0".
Parsed<int64_t> ParseTriggerTime(std::string_view text);

// Each member is the variable FLEETPROF_<MEMBER>. docs/configuration.md describes them.
struct Settings {
  std::optional<ListenAddress> listen;
  bool insecure = false;
  Access access;
  Limits limits;
  std::string output;
  std::string run;
  // The process that `fleetprof run --output` started. Unlike its children, it writes a trace even if that is empty.
  int64_t output_pid = 0;
  std::vector<std::string> sources;
  std::optional<uint64_t> buffer;
  uint64_t flight_recorder = 0;  // The size of its ring.
  TriggerSettings trigger;
  double overhead_limit = 0.02;  // The flight recorder's share of CPU time, or 0 for no limit.
  bool shapes = false;
  bool light = false;
  std::string step_scope;
  std::string job;
  std::map<std::string, std::string> labels;
  int64_t time_limit = 600'000'000'000;  // The longest remote session, in nanoseconds.
  int64_t keep = 1'800'000'000'000;      // How long an uncollected trace is kept, in nanoseconds.
  bool follow_fork = true;
  bool cupti_finalize = false;
  uint64_t cupti_device_memory = uint64_t{64} << 20;
  bool monotonic_clock = false;  // In place of the cycle counter.
  std::vector<std::string> plugins;
  bool inject_nvtx = true;
  bool inject_opencl = true;

  // A sentence for each variable that was ignored, which names it and the cause.
  std::vector<std::string> problems;

  // Why `listen` is empty although its variable is good, or "".
  std::string why_not_listening;
};

// Returns a variable's value, or null. Reads `environ` itself, because some hosts (bash) replace getenv.
const char* GetVariable(const char* name);

using VariableLookup = std::function<const char*(const char*)>;

// An empty variable counts as unset. A bad one keeps its default and adds to `problems`.
Settings ReadSettings(const VariableLookup& lookup = GetVariable);

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_SETTINGS_H_
