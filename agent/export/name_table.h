// Gives a plane's names their metadata ids. It refers to the texts, and does not copy them.
#ifndef FLEETPROF_AGENT_EXPORT_NAME_TABLE_H_
#define FLEETPROF_AGENT_EXPORT_NAME_TABLE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace fleetprof::agent {

enum class NameUse : uint8_t {
  kEvent,
  kStat,         // The name of a stat, or a text that a stat refers to.
  kFrameworkOp,  // An operator's name, which a stat refers to in the form that XProf parses.
};

class NameTable {
 public:
  // Every id that a table gives is below this.
  static constexpr uint64_t kIdLimit = 1 << 16;

  struct Entry {
    NameUse use;
    std::string_view text;
  };

  explicit NameTable(uint64_t memory_bytes);

  // Ids count from 1. Both return 0 for a name that is not in the table, which for Add means that it is full.
  uint64_t Add(NameUse use, std::string_view text);
  uint64_t Find(NameUse use, std::string_view text) const;

  // In order of id.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  size_t capacity_;
  absl::flat_hash_map<std::pair<NameUse, std::string_view>, uint32_t> ids_;
  std::vector<Entry> entries_;
};

// The field of an XPlane that defines a name.
std::string EncodeName(NameUse use, uint64_t id, std::string_view text);

// "aten::mm" becomes "aten.mm:mm". XProf counts an operator only if it is spelt NAME:TYPE, in a few characters.
std::string FrameworkOpName(std::string_view name);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_NAME_TABLE_H_
