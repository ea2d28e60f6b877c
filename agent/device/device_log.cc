#include "agent/device/device_log.h"

#include <algorithm>
#include <new>
#include <unordered_map>

namespace fleetprof::agent {
namespace {

constexpr size_t kMaxNotes = 16;

struct CacheDecoder final : DeviceDecoder {
  bool Decode(std::span<char> buffer, absl::FunctionRef<void(const DeviceRecord&)> take) override {
    return RecordCache::Walk(buffer, [&](DeviceRecord record, std::string_view name, uint64_t hint) {
      if (!name.empty()) names.try_emplace(record.work.name_key, name);
      if (IsOnDevice(record.work.kind)) PutOnHostClock(record, hint);
      take(record);
    });
  }

  std::string Name(WorkKind /*kind*/, uint64_t name_key) override {
    return std::string(names.contains(name_key) ? names.at(name_key) : "(unnamed)");
  }

  void PutOnHostClock(DeviceRecord& record, uint64_t hint) const {
    if (to_nanoseconds != nullptr) to_nanoseconds(record, hint);
    const auto tie = ties.find(record.work.device);
    if (tie == ties.end() || record.start == 0 || record.end < record.start) return;
    record.start = tie->second.At(record.start);
    record.end = tie->second.At(record.end);
  }

  DeviceLog::ToNanoseconds to_nanoseconds;
  std::map<uint16_t, OffsetTrack> ties;
  std::unordered_map<uint64_t, std::string_view> names;  // They point into the buffers.
};

}  // namespace

void DeviceLog::Open() {
  records_.Open();
  const std::lock_guard lock(mutex_);
  facts_.is_open = true;
}

void DeviceLog::Close() {
  records_.Close();
  const std::lock_guard lock(mutex_);
  facts_ = {};
}

void DeviceLog::Flush(uint64_t unfinished) {
  records_.Flush();
  const std::lock_guard lock(mutex_);
  facts_.unfinished = unfinished;
}

void DeviceLog::AfterFork() {
  records_.AfterFork();
  // Another thread may have been changing them, so they are abandoned and not destroyed.
  new (&mutex_) std::mutex;
  new (&facts_) Facts;
}

void DeviceLog::ReadClock(absl::FunctionRef<uint64_t()> now) {
  const ClockTrack::Reading reading = ClockTrack::Read(recorder_.clock(), now);
  const std::lock_guard lock(mutex_);
  if (facts_.is_open) facts_.clock.Add(reading, MonotonicNanos());
}

void DeviceLog::Tie(uint16_t device, uint64_t device_ns, uint64_t ns) {
  const std::lock_guard lock(mutex_);
  if (facts_.is_open) facts_.ties[device].Add(device_ns, ns);
}

void DeviceLog::Describe(uint16_t device, DeviceInfo info) {
  const std::lock_guard lock(mutex_);
  if (facts_.is_open) facts_.devices[device] = std::move(info);
}

void DeviceLog::Note(std::string sentence, bool work_is_missing) {
  const std::lock_guard lock(mutex_);
  if (!facts_.is_open) return;
  facts_.losses_are_known &= !work_is_missing;
  if (facts_.notes.size() < kMaxNotes && std::ranges::find(facts_.notes, sentence) == facts_.notes.end())
    facts_.notes.push_back(std::move(sentence));
}

std::vector<std::string> DeviceLog::Notes() const {
  const std::lock_guard lock(mutex_);
  return facts_.notes;
}

std::unique_ptr<DeviceDecoder> DeviceLog::Decoder(ToNanoseconds to_nanoseconds) const {
  auto decoder = std::make_unique<CacheDecoder>();
  decoder->to_nanoseconds = std::move(to_nanoseconds);
  const std::lock_guard lock(mutex_);
  for (const auto& [device, track] : facts_.ties) decoder->ties.emplace(device, track.Settled(max_drift_));
  decoder->clocks = {facts_.clock};
  decoder->devices = facts_.devices;
  decoder->losses_are_known = facts_.losses_are_known;
  decoder->unfinished = facts_.unfinished;
  return decoder;
}

}  // namespace fleetprof::agent
