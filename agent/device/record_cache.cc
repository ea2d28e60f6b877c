#include "agent/device/record_cache.h"

#include <pthread.h>

#include <cstring>
#include <functional>
#include <new>

namespace fleetprof::agent {
namespace {

struct Entry {
  Work work;
  uint64_t start;
  uint64_t end;
  uint64_t hint;
  uint32_t correlation;
  uint32_t name_size;  // Of the text that follows, padded to 8 bytes.
};
static_assert(sizeof(Entry) == 96);

size_t SizeWith(size_t name_size) { return sizeof(Entry) + (name_size + 7) / 8 * 8; }

}  // namespace

WorkName::WorkName(std::string_view whole)
    : text(whole.substr(0, kMaxBytes)), key(whole.empty() ? 0 : std::hash<std::string_view>()(whole) | 1) {}

void RecordCache::Append(const DeviceRecord& record, const WorkName& name, uint64_t hint) {
  if (!recorder_.Wants(source_)) return;
  Shard& shard = shards_[(pthread_self() * 0x9E3779B97F4A7C15 >> 32) % shards_.size()];
  const std::lock_guard lock(shard.mutex);
  if (!shard.is_open) return;
  uint64_t& known = shard.names[(name.key >> 1) % shard.names.size()];
  if (shard.used + SizeWith(known == name.key ? 0 : name.text.size()) > shard.buffer.size()) [[unlikely]] {
    Return(shard);
    shard.buffer = recorder_.Lend(source_);
    if (shard.buffer.empty()) return recorder_.Count(source_, Loss::kDropped);
  }
  const auto name_size = static_cast<uint32_t>(known == name.key ? 0 : name.text.size());
  if (name_size > 0) known = name.key;
  char* const at = shard.buffer.data() + shard.used;
  auto* const entry = new (at) Entry{record.work, record.start, record.end, hint, record.correlation, name_size};
  entry->work.name_key = name.key;
  name.text.copy(at + sizeof(Entry), name_size);
  shard.used += SizeWith(name_size);
}

bool RecordCache::Walk(std::span<const char> buffer, Take take) {
  while (buffer.size() >= sizeof(Entry)) {
    Entry entry;
    std::memcpy(&entry, buffer.data(), sizeof entry);
    if (SizeWith(entry.name_size) > buffer.size() || entry.work.kind > WorkKind::kOverhead) return false;
    take({entry.work, entry.start, entry.end, entry.correlation}, {buffer.data() + sizeof entry, entry.name_size},
         entry.hint);
    buffer = buffer.subspan(SizeWith(entry.name_size));
  }
  return buffer.empty();
}

uint64_t RecordCache::Count(std::span<const char> buffer) {
  uint64_t records = 0;
  Walk(buffer, [&](const DeviceRecord&, std::string_view, uint64_t) { ++records; });
  return records;
}

void RecordCache::AfterFork() {
  for (Shard& shard : shards_) new (&shard) Shard;
}

void RecordCache::Return(bool is_open) {
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    Return(shard);
    shard.is_open = is_open;
  }
}

void RecordCache::Return(Shard& shard) {
  if (shard.buffer.empty()) return;
  recorder_.TakeBack(shard.buffer.data(), shard.used,
                     [](std::span<char> bytes, bool /*is_discarded*/) { return Count(bytes); });
  shard.buffer = {};
  shard.used = 0;
  shard.names = {};
}

}  // namespace fleetprof::agent
