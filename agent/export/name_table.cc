#include "agent/export/name_table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "agent/export/wire.h"

namespace fleetprof::agent {
namespace {

constexpr uint64_t kBytesPerName = 128;  // In both containers, just after they have grown.

std::string Restrict(std::string text, std::string_view also_allowed) {
  for (char& c : text) {
    if (!absl::ascii_isalnum(c) && also_allowed.find(c) == std::string_view::npos) c = '_';
  }
  return text;
}

}  // namespace

NameTable::NameTable(uint64_t memory_bytes)
    : capacity_(std::clamp<uint64_t>(memory_bytes / kBytesPerName, 64, kIdLimit - 1)) {}

uint64_t NameTable::Add(NameUse use, std::string_view text) {
  if (entries_.size() == capacity_) return Find(use, text);
  const auto [entry, added] = ids_.try_emplace({use, text}, entries_.size() + 1);
  if (added) entries_.push_back({use, text});
  return entry->second;
}

uint64_t NameTable::Find(NameUse use, std::string_view text) const {
  const auto entry = ids_.find(std::pair(use, text));
  return entry != ids_.end() ? entry->second : 0;
}

std::string EncodeName(NameUse use, uint64_t id, std::string_view text) {
  if (use == NameUse::kFrameworkOp) return wire::NameField(wire::kPlaneStatName, id, FrameworkOpName(text));
  if (use == NameUse::kEvent) return wire::NameField(wire::kPlaneEventName, id, text.empty() ? "(no name)" : text);
  // A plane that has this name is taken by XProf to be grouped already, and gets no steps.
  return wire::NameField(wire::kPlaneStatName, id, text == "group_id" ? "group_id_" : text);
}

std::string FrameworkOpName(std::string_view name) {
  std::string op = Restrict(absl::StrReplaceAll(name, {{"::", "."}, {": ", "."}, {":", "."}}), "_./>-");
  std::string type = Restrict(op.substr(op.find_last_of("./") + 1), "");
  if (op.empty() || !absl::ascii_isalnum(op.front())) op.insert(0, "op.");
  if (type.empty() || absl::ascii_isdigit(type.front())) type.insert(0, "_");
  // A type that begins in lower case must be so throughout.
  if (absl::ascii_islower(type.front())) absl::AsciiStrToLower(&type);
  return op + ":" + type;
}

}  // namespace fleetprof::agent
