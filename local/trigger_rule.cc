#include "local/trigger_rule.h"

#include <algorithm>
#include <utility>

namespace fleetprof::local {
namespace {

constexpr size_t kMaxRuleBytes = 512;
constexpr std::string_view kWhileOpen = ":open";

// Reads "2s", "3x" or "3x+100ms".
std::string ReadLimit(std::string_view text, TriggerRule& rule) {
  const size_t x = text.find('x');
  if (x != std::string_view::npos) {
    const Parsed<double> times = ParseNumber(text.substr(0, x));
    if (!times || times.value < 1 || times.value > 1e6) return "a multiple of the median is from 1x to 1000000x";
    rule.times = times.value;
    text = Trim(text.substr(x + 1));
    if (text.empty()) return "";
    if (!text.starts_with('+')) return "only +TIME may follow a multiple, as in 3x+100ms";
    text.remove_prefix(1);
  }
  const Parsed<int64_t> ns = ParseDuration(text);
  rule.ns = ns.value;
  return ns && ns.value > 0 ? "" : "its limit is no time above zero, such as 200ms, and no multiple, such as 3x";
}

}  // namespace

Parsed<TriggerRule> ParseTriggerRule(std::string_view text) {
  text = Trim(text);
  if (text.size() > kMaxRuleBytes) return {.error = "a rule may have " + std::to_string(kMaxRuleBytes) + " bytes"};
  const auto bad = [&](const std::string& why) {
    return Parsed<TriggerRule>{.error = "'" + std::string(text) + "' is no rule: " + why};
  };
  const size_t sign = text.rfind('>');
  if (sign == std::string_view::npos) return bad("write NAME>200ms, NAME>3x or NAME>30s:open, in quotes for the shell");
  TriggerRule rule{.text = std::string(text), .name = std::string(Trim(text.substr(0, sign)))};
  if (rule.name.empty()) return bad("it has no name");
  rule.is_prefix = rule.name.ends_with('*');
  if (rule.is_prefix) rule.name.pop_back();
  std::string_view limit = text.substr(sign + 1);
  rule.while_open = limit.ends_with(kWhileOpen);
  if (rule.while_open) limit.remove_suffix(kWhileOpen.size());
  const std::string why = ReadLimit(limit, rule);
  return why.empty() ? Parsed<TriggerRule>{rule} : bad(why);
}

Parsed<std::vector<std::string>> SplitTriggerRules(std::string_view text) {
  Parsed<std::vector<std::string>> rules;
  if (const Parsed<bool> is_on = ParseSwitch(text); is_on && !is_on.value) return rules;
  for (size_t from = 0; !text.empty();) {
    const size_t end = std::min(text.find(',', from), text.size());
    from = end + 1;
    const std::string_view piece = Trim(text.substr(0, end));
    // Until a limit has begun, the comma is part of a name.
    const size_t sign = piece.rfind('>');
    const std::string_view limit = sign != std::string_view::npos ? Trim(piece.substr(sign + 1)) : "";
    if (end < text.size() && !piece.empty() && (limit.empty() || limit.front() < '0' || limit.front() > '9')) continue;
    if (!piece.empty()) {
      const Parsed<TriggerRule> rule = ParseTriggerRule(piece);
      if (!rule) return {.error = rule.error};
      rules.value.push_back(rule.value.text);
    }
    text.remove_prefix(std::min(std::exchange(from, 0), text.size()));
  }
  if (rules.value.size() > kMaxTriggerRules)
    return {.error = "there may be " + std::to_string(kMaxTriggerRules) + " rules"};
  return rules;
}

}  // namespace fleetprof::local
