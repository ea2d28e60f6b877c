#include "client/discovery/host_list.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "client/discovery/address.h"

namespace fleetprof::client {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMaxHosts = 200'000;
constexpr size_t kMaxNameBytes = 253;

absl::Status TooMany() { return absl::InvalidArgumentError(absl::StrCat("it has over ", kMaxHosts, " hosts")); }

bool ParseNumber(std::string_view text, uint32_t& number) {
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number);
}

// What stands between brackets.
absl::StatusOr<Names> ExpandNumbers(std::string_view ranges) {
  Names numbers;
  for (const std::string_view range : absl::StrSplit(ranges, ',')) {
    const size_t dash = range.find('-');
    const std::string_view from = range.substr(0, dash);
    uint32_t first = 0;
    uint32_t last = 0;
    if (!ParseNumber(from, first) || !ParseNumber(range.substr(dash + 1), last) || last < first) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", range, "' is neither a number nor a rising range, as in gpu[01-16,20]"));
    }
    if (numbers.size() + (last - first) >= kMaxHosts) return TooMany();
    for (uint64_t number = first; number <= last; ++number) {
      numbers.push_back(absl::StrFormat("%0*d", static_cast<int>(std::min(from.size(), kMaxNameBytes)), number));
    }
  }
  return numbers;
}

// Takes the text up to the next comma that is not in brackets.
absl::StatusOr<Names> ExpandFirst(std::string_view& list) {
  Names names = {""};
  while (!list.empty() && list.front() != ',') {
    absl::StatusOr<Names> endings;
    size_t length = std::min(list.find_first_of("[,"), list.size());
    if (length > 0) {
      endings = Names{std::string(list.substr(0, length))};
    } else {
      length = list.find(']') + 1;
      if (length == 0) return absl::InvalidArgumentError("a bracket is not closed");
      endings = ExpandNumbers(list.substr(1, length - 2));
    }
    if (!endings.ok()) return endings;
    if (names.size() * endings->size() > kMaxHosts) return TooMany();
    if (!IsHostName(endings->back()) || names.back().size() + endings->back().size() > kMaxNameBytes) {
      return absl::InvalidArgumentError(absl::StrCat("'", endings->back(), "' cannot be part of a host's name"));
    }
    list.remove_prefix(length);
    for (const std::string& start : std::exchange(names, {})) {
      for (const std::string& ending : *endings) names.push_back(start + ending);
    }
  }
  if (names.front().empty()) return absl::InvalidArgumentError("a host's name is empty");
  return names;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandHostList(std::string_view list) {
  Names hosts;
  for (;; list.remove_prefix(1)) {
    absl::StatusOr<Names> names = ExpandFirst(list);
    if (!names.ok()) return names;
    if (hosts.size() + names->size() > kMaxHosts) return TooMany();
    std::ranges::move(*names, std::back_inserter(hosts));
    if (list.empty()) return hosts;
  }
}

}  // namespace fleetprof::client
