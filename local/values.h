// How sizes, durations, lists and addresses are spelt, in the agent's variables and in the command's options alike.
//
//   Parsed<uint64_t> size = ParseSize("256MiB");
//   if (!size) Complain(size.error);
#ifndef FLEETPROF_LOCAL_VALUES_H_
#define FLEETPROF_LOCAL_VALUES_H_

#include <sys/socket.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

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

// Digits alone, and at most 18.
Parsed<int64_t> ParseWhole(std::string_view text);

// "3", "2.5". It has no sign and no exponent, and does not depend on the host's locale.
Parsed<double> ParseNumber(std::string_view text);

// "2%" as 0.02, or "off" as 0.
Parsed<double> ParseShare(std::string_view text);

// "4096", "64KiB", "1.5GiB", "100MB", "256Mi". K, M, G and T count in 1000s when followed by B alone, else in 1024s.
Parsed<uint64_t> ParseSize(std::string_view text);

// "2s", "500ms", "1.5m", "1h30m", in nanoseconds. A number needs its unit.
Parsed<int64_t> ParseDuration(std::string_view text);

inline constexpr uint64_t kMinBufferBytes = uint64_t{1} << 20;
inline constexpr uint64_t kMaxBufferBytes = uint64_t{64} << 30;

// A size within those bounds.
Parsed<uint64_t> ParseBuffer(std::string_view text);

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

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_VALUES_H_
