#include "client/selection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace fleetprof::client {
namespace {

bool Meets(const LabelRule& rule, const std::string& value) {
  return !rule.value || (value == *rule.value) != rule.negated;
}

}  // namespace

absl::StatusOr<LabelRule> LabelRule::Parse(std::string_view text) {
  const size_t equals = text.find('=');
  LabelRule rule{.key = std::string(text.substr(0, equals))};
  if (equals != std::string_view::npos) {
    rule.value = text.substr(equals + 1);
    rule.negated = rule.key.ends_with('!');
    if (rule.negated) rule.key.pop_back();
  }
  if (rule.key.empty()) return absl::InvalidArgumentError("write KEY=VALUE, KEY!=VALUE or KEY");
  return rule;
}

absl::StatusOr<std::vector<RankRange>> RankRange::ParseList(std::string_view text) {
  std::vector<RankRange> ranges;
  for (const std::string_view item : absl::StrSplit(text, ',')) {
    const size_t dash = item.find('-');
    RankRange& range = ranges.emplace_back();
    if (!absl::SimpleAtoi(item.substr(0, dash), &range.first) ||
        !absl::SimpleAtoi(item.substr(dash + 1), &range.last) || range.last < range.first) {
      return absl::InvalidArgumentError("write ranks and rising ranges, such as 0-3,8");
    }
  }
  return ranges;
}

bool Filter::Passes(const trace::Identity& identity) const {
  const auto met = [&](const LabelRule& rule) {
    const auto label = identity.labels.find(rule.key);
    return label != identity.labels.end() ? Meets(rule, label->second) : rule.negated;
  };
  const auto holds_rank = [&](const RankRange& range) {
    return identity.rank && range.first <= *identity.rank && *identity.rank <= range.last;
  };
  return std::ranges::all_of(labels, met) && (ranks.empty() || std::ranges::any_of(ranks, holds_rank)) &&
         absl::StrContains(identity.command, command);
}

bool Filter::MayPass(const std::map<std::string, std::string>& known_labels) const {
  return std::ranges::all_of(labels, [&](const LabelRule& rule) {
    const auto label = known_labels.find(rule.key);
    return label == known_labels.end() || Meets(rule, label->second);
  });
}

absl::StatusOr<Shard> Shard::Parse(std::string_view text) {
  const size_t slash = text.find('/');
  Shard shard;
  if (slash == std::string_view::npos || !absl::SimpleAtoi(text.substr(0, slash), &shard.index) ||
      !absl::SimpleAtoi(text.substr(slash + 1), &shard.count) || shard.index >= shard.count) {
    return absl::InvalidArgumentError("write I/N, where I counts from 0 and is below N, as in 0/4");
  }
  return shard;
}

bool Shard::Holds(std::string_view address) const {
  // Every version on every machine must give the same answer, which the libraries' hashes do not promise. This is
  // FNV-1a, whose low bits are weak, with the high half folded in.
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : address) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return (hash ^ hash >> 32) % count == index;
}

std::string Shard::Name() const { return count > 1 ? absl::StrCat(index, "/", count) : ""; }

}  // namespace fleetprof::client
