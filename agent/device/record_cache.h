// Writes records into the recorder's raw buffers, for a source that gets them one at a time.
//
//   cache.Open();
//   cache.Append(record, name);        // on any thread
//   cache.Flush();
//   RecordCache::Walk(buffer, take);   // after stop
//
// A buffer holds no pointer: each name is written into it once, behind the first record that has it.
#ifndef FLEETPROF_AGENT_DEVICE_RECORD_CACHE_H_
#define FLEETPROF_AGENT_DEVICE_RECORD_CACHE_H_

#include <array>
#include <mutex>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "agent/device/record.h"
#include "agent/recorder/recorder.h"

namespace fleetprof::agent {

// A text with its Work::name_key. Making one takes a pass over the text, so keep it where that is easy.
struct WorkName {
  static constexpr size_t kMaxBytes = 8192;

  WorkName() = default;
  explicit WorkName(std::string_view whole);

  std::string_view text;
  uint64_t key = 0;
};

// Thread-safe. Threads seldom share a lock.
class RecordCache {
 public:
  // `name` is empty unless this is its first record in the buffer.
  using Take = absl::FunctionRef<void(const DeviceRecord& record, std::string_view name, uint64_t hint)>;

  RecordCache(Recorder& recorder, SourceId source) : recorder_(recorder), source_(source) {}

  // Appending does nothing while it is closed, as it is at first, or while no window wants the source.
  void Open() { Return(true); }
  void Close() { Return(false); }
  void Flush() { Return(true); }

  // `hint` is the caller's own, and comes back from Walk. A record for which there is no buffer is counted.
  void Append(const DeviceRecord& record, const WorkName& name, uint64_t hint = 0);

  // Returns false if the buffer is damaged.
  static bool Walk(std::span<const char> buffer, Take take);

  static uint64_t Count(std::span<const char> buffer);

  // Closes it, and forgets the parent's buffers.
  void AfterFork();

 private:
  struct alignas(processor::kCacheLineBytes) Shard {
    std::mutex mutex;
    bool is_open = false;
    std::span<char> buffer;
    size_t used = 0;
    std::array<uint64_t, 64> names{};  // The keys of some that the buffer has.
  };

  void Return(bool is_open);
  void Return(Shard& shard);

  Recorder& recorder_;
  const SourceId source_;
  std::array<Shard, 8> shards_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_RECORD_CACHE_H_
