#include "local/values.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "local/source_names.h"

namespace fleetprof::local {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

// Takes a decimal number off the front of `text`. Unlike strtod, it does not depend on the host's locale.
std::optional<long double> TakeNumber(std::string_view& text) {
  long double value = 0;
  long double divisor = 1;
  bool fraction = false;
  bool any = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.front() == '.' && !fraction) {
      fraction = true;
      continue;
    }
    if (!IsDigit(text.front())) break;
    any = true;
    value = value * 10 + (text.front() - '0');
    if (fraction) divisor *= 10;
  }
  if (!any) return std::nullopt;
  return value / divisor;
}

constexpr long double kLargest = 9e18L;

// For values from 0 to kLargest. The loader does not link the maths library.
int64_t Round(long double value) { return static_cast<int64_t>((static_cast<uint64_t>(value * 2) + 1) / 2); }

}  // namespace

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

Parsed<int64_t> ParseWhole(std::string_view text) {
  text = Trim(text);
  if (text.empty() || text.size() > 18 || !std::ranges::all_of(text, IsDigit)) return {.error = "not a whole number"};
  int64_t value = 0;
  for (char digit : text) value = value * 10 + (digit - '0');
  return {value};
}

Parsed<double> ParseNumber(std::string_view text) {
  text = Trim(text);
  const std::optional<long double> value = TakeNumber(text);
  if (!value || !text.empty() || !(*value <= kLargest)) return {.error = "not a number"};
  return {static_cast<double>(*value)};
}

Parsed<double> ParseShare(std::string_view text) {
  text = Trim(text);
  if (const Parsed<bool> is_on = ParseSwitch(text); is_on && !is_on.value) return {};
  const double percent = text.ends_with('%') ? ParseNumber(text.substr(0, text.size() - 1)).value : 0;
  if (percent <= 0 || percent > 100) return {.error = "not a share above 0% and up to 100%, such as 2%, nor off"};
  return {percent / 100};
}

Parsed<uint64_t> ParseSize(std::string_view text) {
  Parsed<uint64_t> bad{.error = "not a size, such as 256MiB"};
  text = Trim(text);
  std::optional<long double> value = TakeNumber(text);
  if (!value) return bad;
  const std::string unit = Lower(Trim(text));
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmgt").find(unit.front());
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || !(rest.empty() || rest == "i" || rest == "ib" || rest == "b")) return bad;
    for (size_t i = 0; i <= power; ++i) *value *= rest == "b" ? 1000 : 1024;
  }
  if (!(*value <= kLargest)) return {.error = "too large"};
  return {static_cast<uint64_t>(Round(*value))};
}

Parsed<int64_t> ParseDuration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, long double>, 8> kUnits = {
      {{"ns", 1}, {"us", 1e3L}, {"µs", 1e3L}, {"ms", 1e6L}, {"s", 1e9L}, {"min", 60e9L}, {"m", 60e9L}, {"h", 3600e9L}}};
  Parsed<int64_t> bad{.error = "not a duration with a unit, such as 2s or 500ms"};
  text = Trim(text);
  if (text.empty()) return bad;
  long double total = 0;
  while (!text.empty()) {
    const std::optional<long double> value = TakeNumber(text);
    text = Trim(text);
    const auto* unit = std::ranges::find_if(kUnits, [&](const auto& known) { return text.starts_with(known.first); });
    if (!value || unit == kUnits.end()) return bad;
    text = Trim(text.substr(unit->first.size()));
    total += *value * unit->second;
  }
  if (!(total <= kLargest)) return {.error = "too long"};
  return {Round(total)};
}

Parsed<bool> ParseSwitch(std::string_view text) {
  const std::string word = Lower(Trim(text));
  if (word == "1" || word == "true" || word == "yes" || word == "on") return {true};
  if (word == "0" || word == "false" || word == "no" || word == "off") return {false};
  return {.error = "not 1 or 0"};
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const size_t comma = std::min(text.find(','), text.size());
    if (const std::string_view item = Trim(text.substr(0, comma)); !item.empty()) items.emplace_back(item);
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return items;
}

Parsed<std::vector<std::string>> ExpandSources(const std::vector<std::string>& words) {
  Parsed<std::vector<std::string>> names;
  for (const std::string& word : words) {
    const std::string lower = Lower(Trim(word));
    bool known = lower.size() > kPluginPrefix.size() && lower.starts_with(kPluginPrefix);
    if (known && std::ranges::find(names.value, lower) == names.value.end()) names.value.push_back(lower);
    for (const SourceName& source : kSourceNames) {
      if (lower != source.name && (source.alias.empty() || lower != source.alias)) continue;
      known = true;
      if (std::ranges::find(names.value, source.name) == names.value.end()) names.value.emplace_back(source.name);
    }
    if (known) continue;
    std::string choices;
    for (const SourceName& source : kSourceNames) choices.append(choices.empty() ? "" : ", ").append(source.name);
    for (const SourceName& source : kSourceNames) {
      const std::string alias = ", " + std::string(source.alias);
      if (!source.alias.empty() && (choices + ",").find(alias + ",") == std::string::npos) choices += alias;
    }
    return {.error = "there is no source '" + word + "'. The sources are " + choices + ", and plugin:NAME"};
  }
  return names;
}

Parsed<std::map<std::string, std::string>> ParseLabels(std::string_view text) {
  Parsed<std::map<std::string, std::string>> labels;
  for (const std::string& item : SplitList(text)) {
    const size_t equals = item.find('=');
    if (equals == 0 || equals == std::string::npos) return {.error = "not a list of KEY=VALUE, parted by commas"};
    const std::string_view pair = item;
    labels.value[std::string(Trim(pair.substr(0, equals)))] = Trim(pair.substr(equals + 1));
  }
  return labels;
}

std::string FormatSize(uint64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " bytes";
  constexpr std::array kUnits = {" KiB", " MiB", " GiB", " TiB"};
  size_t unit = 0;
  double value = static_cast<double>(bytes) / 1024;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  const uint64_t tenths = (static_cast<uint64_t>(value * 20) + 1) / 2;
  return std::to_string(tenths / 10) + (tenths % 10 != 0 ? "." + std::to_string(tenths % 10) : "") + kUnits[unit];
}

Parsed<ListenAddress> ParseListenAddress(std::string_view text) {
  text = Trim(text);
  const size_t colon = text.rfind(':');
  std::string host(colon == std::string_view::npos ? "" : text.substr(0, colon));
  const Parsed<int64_t> port = ParseWhole(colon == std::string_view::npos ? text : text.substr(colon + 1));
  if (!port || port.value < 1 || port.value > 65535) {
    return {.error = "not an address with a port from 1 to 65535, such as 127.0.0.1:9012"};
  }
  if (host.empty() || host == "localhost") host = "127.0.0.1";

  ListenAddress address;
  std::array<char, INET6_ADDRSTRLEN> spelt{};
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port.value))};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
  if (inet_pton(AF_INET, host.c_str(), &v4.sin_addr) == 1) {
    std::memcpy(&address.socket, &v4, address.socket_size = sizeof v4);
    address.loopback = ntohl(v4.sin_addr.s_addr) >> 24 == 127;
    address.text = inet_ntop(AF_INET, &v4.sin_addr, spelt.data(), spelt.size());
  } else if (host.starts_with('[') && host.ends_with(']') &&
             inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &v6.sin6_addr) == 1) {
    std::memcpy(&address.socket, &v6, address.socket_size = sizeof v6);
    address.loopback = IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
    address.text = std::string("[") + inet_ntop(AF_INET6, &v6.sin6_addr, spelt.data(), spelt.size()) + "]";
  } else {
    return {.error = "the host must be localhost or a numeric address, such as 127.0.0.1 or [::1]"};
  }
  address.text += ":" + std::to_string(port.value);
  return {address};
}

Parsed<uint64_t> ParseBuffer(std::string_view text) {
  Parsed<uint64_t> size = ParseSize(text);
  if (size && (size.value < kMinBufferBytes || size.value > kMaxBufferBytes)) {
    size.error = "a buffer must be between " + FormatSize(kMinBufferBytes) + " and " + FormatSize(kMaxBufferBytes);
  }
  return size;
}

Parsed<uint64_t> ParseRingSize(std::string_view text) {
  const Parsed<bool> is_on = ParseSwitch(text);
  return is_on && !is_on.value ? Parsed<uint64_t>{} : ParseBuffer(text);
}

}  // namespace fleetprof::local
