#include "client/discovery/host_list.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/discovery/address.h"

namespace fleetprof::client {
namespace {

constexpr size_t kMaxNameBytes = 253;
constexpr size_t kQuotedBytes = 80;

struct Range {
  uint32_t first = 0;
  uint32_t last = 0;
  size_t width = 0;
};

// Some text, and then what stands between a pair of brackets, if any.
struct Part {
  std::string_view text;
  std::vector<Range> ranges;
};

// What stands between two commas that are not in brackets.
using Pattern = std::vector<Part>;

absl::Status TooMany() { return absl::InvalidArgumentError(absl::StrCat("it has over ", kMaxHosts, " hosts")); }

bool ParseNumber(std::string_view text, uint32_t& number) {
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number);
}

absl::Status ParseRanges(std::string_view text, std::vector<Range>& ranges) {
  for (const std::string_view spelt : absl::StrSplit(text, ',')) {
    const size_t dash = spelt.find('-');
    const std::string_view from = spelt.substr(0, dash);
    Range& range = ranges.emplace_back(Range{.width = from.size()});
    if (!ParseNumber(from, range.first) || !ParseNumber(spelt.substr(dash + 1), range.last) ||
        range.last < range.first) {
      return absl::InvalidArgumentError(absl::StrCat("'", spelt.substr(0, kQuotedBytes),
                                                     "' is neither a number nor a rising range, as in gpu[01-16,20]"));
    }
    if (ranges.size() > kMaxHosts) return TooMany();
  }
  return absl::OkStatus();
}

// Takes one pattern off the list. Returns the number of its hosts.
absl::StatusOr<uint64_t> ParsePattern(std::string_view& list, Pattern& pattern) {
  uint64_t hosts = 1;
  size_t longest = 0;
  while (!list.empty() && list.front() != ',') {
    Part& part = pattern.emplace_back(Part{list.substr(0, list.find_first_of("[,"))});
    list.remove_prefix(part.text.size());
    if (!IsHostName(part.text)) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", part.text.substr(0, kQuotedBytes), "' cannot be part of a host's name"));
    }
    if (list.starts_with('[')) {
      const size_t end = list.find(']');
      if (end == std::string_view::npos) return absl::InvalidArgumentError("a bracket is not closed");
      if (absl::Status parsed = ParseRanges(list.substr(1, end - 1), part.ranges); !parsed.ok()) return parsed;
      list.remove_prefix(end + 1);
    }
    uint64_t numbers = part.ranges.empty() ? 1 : 0;
    size_t widest = 0;
    for (const Range& range : part.ranges) {
      numbers += uint64_t{range.last} - range.first + 1;
      widest = std::max({widest, range.width, absl::AlphaNum(range.last).size()});
    }
    if (numbers > kMaxHosts || hosts * numbers > kMaxHosts) return TooMany();
    hosts *= numbers;
    longest += part.text.size() + widest;
    if (longest > kMaxNameBytes)
      return absl::InvalidArgumentError(absl::StrCat("a host's name may have ", kMaxNameBytes, " bytes"));
  }
  if (pattern.empty()) return absl::InvalidArgumentError("a host's name is empty");
  return hosts;
}

absl::StatusOr<std::vector<Pattern>> Parse(std::string_view list) {
  std::vector<Pattern> patterns;
  for (uint64_t hosts = 0;; list.remove_prefix(1)) {
    const absl::StatusOr<uint64_t> more = ParsePattern(list, patterns.emplace_back());
    if (!more.ok()) return more.status();
    hosts += *more;
    if (hosts > kMaxHosts) return TooMany();
    if (list.empty()) return patterns;
  }
}

// Adds each name that begins with `name`, and goes on as the pattern does from one of its parts.
void Expand(const Pattern& pattern, size_t part, std::string name, std::vector<std::string>& hosts) {
  if (part < pattern.size()) name += pattern[part].text;
  if (part == pattern.size() || pattern[part].ranges.empty()) return hosts.push_back(std::move(name));
  for (const Range& range : pattern[part].ranges) {
    for (uint64_t number = range.first; number <= range.last; ++number) {
      const std::string digits = std::to_string(number);
      const std::string zeros(range.width - std::min(range.width, digits.size()), '0');
      Expand(pattern, part + 1, absl::StrCat(name, zeros, digits), hosts);
    }
  }
}

}  // namespace

absl::Status CheckHostList(std::string_view list) { return Parse(list).status(); }

absl::StatusOr<std::vector<std::string>> ExpandHostList(std::string_view list) {
  const absl::StatusOr<std::vector<Pattern>> patterns = Parse(list);
  if (!patterns.ok()) return patterns.status();
  std::vector<std::string> hosts;
  for (const Pattern& pattern : *patterns) Expand(pattern, 0, "", hosts);
  return hosts;
}

}  // namespace fleetprof::client
