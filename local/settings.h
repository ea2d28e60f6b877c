// The FLEETPROF_* variables, and the spelling of their values. The command's options are spelt the same way.
//
//   Parsed<uint64_t> size = ParseSize("256MiB");
//   if (!size) Complain(size.error);
#ifndef FLEETPROF_LOCAL_SETTINGS_H_
#define FLEETPROF_LOCAL_SETTINGS_H_

#include <sys/socket.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "local/source_names.h"

namespace fleetprof::local {

// A value, or a phrase that says what is wrong with its text. Stands in for absl::StatusOr, which the loader lacks.
template <typename T>
struct Parsed {
  T value{};
  std::string error;

  explicit operator bool() const { return error.empty(); }
};

// Without the white space around it.
std::string_view Trim(std::string_view text);

// "3", "2.5". It has no sign and no exponent, and does not depend on the host's locale.
Parsed<double> ParseNumber(std::string_view text);

// "2%" as 0.02, or "off" as 0.
Parsed<double> ParseShare(std::string_view text);

// "4096", "64KiB", "1.5GiB", "100MB", "256Mi". K, M, G and T count in 1000s when followed by B alone, else in 1024s.
Parsed<uint64_t> ParseSize(std::string_view text);

// "2s", "500ms", "1.5m", "1h30m", in nanoseconds. A number needs its unit.
Parsed<int64_t> ParseDuration(std::string_view text);

// A buffer's size, or "off" or "0" for none.
Parsed<uint64_t> ParseRingSize(std::string_view text);

// 1, true, yes, on, and their opposites.
Parsed<bool> ParseSwitch(std::string_view text);

// "a, b,c". Blank items are left out.
std::vector<std::string> SplitList(std::string_view text);

// Replaces words that stand for several sources ("cpu") and removes repeats. The error lists the names that exist.
Parsed<std::vector<std::string>> ExpandSources(const std::vector<std::string>& words);

// "team=search,tier=canary".
Parsed<std::map<std::string, std::string>> ParseLabels(std::string_view text);

// "256 MiB", "1.5 GiB", "12 bytes".
std::string FormatSize(uint64_t bytes);

struct ListenAddress {
  sockaddr_storage socket{};
  socklen_t socket_size = 0;
  bool loopback = false;
  std::string text;  // One spelling for each address: "127.0.0.1:9012", "[::1]:9012".
};

// "IP:PORT", "[IPV6]:PORT", "localhost:PORT", or ":PORT" and "PORT" for loopback. Looks up no names.
Parsed<ListenAddress> ParseListenAddress(std::string_view text);

inline constexpr uint64_t kMinBufferBytes = uint64_t{1} << 20;
inline constexpr uint64_t kMaxBufferBytes = uint64_t{64} << 30;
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
