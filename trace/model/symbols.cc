#include "trace/model/symbols.h"

#include <array>

#include "absl/hash/hash.h"
#include "trace/model/wire.h"
#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

constexpr std::array<std::string_view, 12> kKindNames = {"scope",   "step",       "operator", "python",
                                                         "runtime", "collective", "kernel",   "communication",
                                                         "copy",    "memset",     "marker",   "counter"};
constexpr int kTypeBits = 3;
constexpr size_t kRecentArgs = 1 << 14;

char* PutVarint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out = static_cast<char>(value);
  return out + 1;
}

}  // namespace

std::string_view KindName(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

std::optional<Kind> KindFromName(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<Kind>(found - kKindNames.begin());
}

Symbols::Symbols() {
  Intern("");
  args_.Add(0);
}

StringId Symbols::Intern(std::string_view text) {
  if (const auto found = string_ids_.find(text); found != string_ids_.end()) return found->second;
  std::string valid = IsUtf8(text) ? std::string(text) : ToUtf8(text);
  if (const auto found = string_ids_.find(valid); found != string_ids_.end()) return found->second;
  const auto id = static_cast<StringId>(strings_.size());
  string_ids_.emplace(strings_.emplace_back(std::move(valid)), id);
  return id;
}

LabelId Symbols::Intern(const Label& label) {
  const auto [entry, added] = label_ids_.try_emplace(label, static_cast<LabelId>(labels_.size()));
  if (added) labels_.push_back(label);
  return entry->second;
}

ArgsId Symbols::AddArgs(std::span<const Arg> args) {
  if (args.empty()) return 0;
  // It is encoded where it would stay, and taken back if it turns out to be there already.
  const size_t place = args_.size();
  args_.Resize(place + (1 + 2 * args.size()) * wire::kMaxVarintBytes);
  char* end = PutVarint(args_.begin() + place, args.size());
  for (const Arg& arg : args) end = PutVarint(PutVarint(end, uint64_t{arg.key} << kTypeBits | arg.type), arg.bits);
  const std::string_view encoded(args_.begin() + place, end);
  // Lists either repeat soon or, when they hold a serial number, never. So only recent ones are worth remembering.
  if (recent_args_.size() >= kRecentArgs) recent_args_.clear();
  ArgsId& id = recent_args_[absl::HashOf(encoded)];
  if (id == 0 || !encoded_args().substr(id, place - id).starts_with(encoded)) id = place;
  args_.Resize(id == place ? place + encoded.size() : place);
  return id;
}

void DecodeArgs(std::string_view encoded, std::vector<Arg>& args) {
  wire::Reader reader(encoded);
  for (uint64_t left = reader.Varint(); left > 0 && reader.ok(); --left) {
    const uint64_t head = reader.Varint();
    args.push_back({static_cast<StringId>(head >> kTypeBits), static_cast<Arg::Type>(head & ((1 << kTypeBits) - 1)),
                    reader.Varint()});
  }
}

}  // namespace fleetprof::trace
