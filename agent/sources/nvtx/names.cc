#include "agent/sources/nvtx/names.h"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string_view>

namespace fleetprof::agent::nvtx {
namespace {

constexpr size_t kLongestName = 4097;
constexpr size_t kMaxBytes = size_t{4} << 20;
constexpr size_t kMaxNames = 49'152;
constexpr size_t kMapProbes = 16;

// Open addressing, and never full. Its pages are touched only as they are needed.
constinit std::array<std::atomic<const char*>, 65'536> table{};
constinit std::atomic<size_t> kept_bytes = 0;
constinit std::atomic<size_t> kept_names = 0;
constinit std::atomic<bool> has_lost = false;

size_t Home(uint64_t key) { return key * 0x9E3779B97F4A7C15 >> 40; }

}  // namespace

const char* Keep(const char* text) {
  const std::string_view name = text != nullptr ? std::string_view(text, strnlen(text, kLongestName)) : "";
  char* copy = nullptr;
  for (size_t at = std::hash<std::string_view>()(name);; ++at) {
    std::atomic<const char*>& slot = table[at % table.size()];
    const char* present = slot.load();
    if (present == nullptr) {
      const bool has_room = kept_bytes.load() < kMaxBytes && kept_names.load() < kMaxNames;
      if (copy == nullptr && has_room) copy = strndup(name.data(), name.size());
      if (copy == nullptr) break;
      if (slot.compare_exchange_strong(present, copy)) {
        kept_bytes.fetch_add(name.size());
        kept_names.fetch_add(1);
        return copy;
      }
    }
    if (present != name) continue;
    std::free(copy);
    return present;
  }
  has_lost.store(true);
  return "(too many names)";
}

bool HasLostNames() { return has_lost.load(); }

Narrow::Narrow(const wchar_t* text) {
  size_t size = 0;
  for (; text != nullptr && *text != 0 && size + 4 < bytes_.size(); ++text) {
    auto code = std::bit_cast<uint32_t>(*text);
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
    const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr std::array<uint32_t, 4> kLeads = {0, 0xC0, 0xE0, 0xF0};
    bytes_[size++] = static_cast<char>(kLeads[tail] | code >> (6 * tail));
    for (int left = tail - 1; left >= 0; --left) bytes_[size++] = static_cast<char>(0x80 | (code >> (6 * left) & 0x3F));
  }
  bytes_[size] = '\0';
}

void NameMap::Set(uint64_t key, const char* kept) {
  for (size_t probe = 0; probe < kMapProbes; ++probe) {
    Slot& slot = slots_[(Home(key) + probe) % slots_.size()];
    if (uint64_t present = 0; slot.key.compare_exchange_strong(present, key + 1) || present == key + 1)
      return slot.name.store(kept);
  }
  Slot& slot = slots_[Home(key) % slots_.size()];
  slot.key.store(key + 1);
  slot.name.store(kept);
}

const char* NameMap::Find(uint64_t key) const {
  for (size_t probe = 0; probe < kMapProbes; ++probe) {
    const Slot& slot = slots_[(Home(key) + probe) % slots_.size()];
    const uint64_t present = slot.key.load();
    if (present == key + 1) return slot.name.load();
    if (present == 0) break;
  }
  return nullptr;
}

}  // namespace fleetprof::agent::nvtx
