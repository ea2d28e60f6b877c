#include "agent/recorder/thread_writer.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace fleetprof::agent {

void ThreadWriter::BeginSegment(char* chunk, uint64_t base_ticks) {
  if (thread_id_ == 0) thread_id_ = static_cast<uint32_t>(syscall(SYS_gettid));
  tie_ = base_ticks == base_ticks_ ? tie_ + 1 : 0;
  chunk::SegmentRecord segment{.tie = tie_, .thread_id = thread_id_, .base_ticks = base_ticks};
  prctl(PR_GET_NAME, segment.thread_name);
  chunk_ = chunk;
  at_ = chunk::HeaderOf(chunk).committed.load(std::memory_order_relaxed);
  chunk::Store(chunk_ + at_, segment);
  at_ += sizeof segment;
  base_ticks_ = base_ticks;
  names_.fill(0);
}

ThreadWriter::NameRef ThreadWriter::FindFurther(uint64_t word, std::string_view name, uint64_t hash) const {
  for (size_t probe = 1; probe < kProbes; ++probe) {
    if (const NameRef ref = names_[Slot(hash) + probe]; Names(ref, word, name)) return ref;
  }
  return 0;
}

ThreadWriter::NameRef ThreadWriter::Define(EventClass type, std::string_view name, uint64_t hash, StepOrigin origin) {
  const chunk::NameRecord record{.event_class = type, .size = Size(name)};
  name.copy(chunk::Store(chunk_ + at_, record), name.size());
  const auto ref = static_cast<NameRef>(static_cast<unsigned>(origin) << kOriginShift | at_ / 8);
  at_ += record.bytes();
  // When all its slots are taken, the name pushes out another, which is defined anew if it comes again.
  size_t slot = Slot(hash);
  while (slot < Slot(hash) + kProbes - 1 && names_[slot] != 0) ++slot;
  return names_[slot] = ref;
}

}  // namespace fleetprof::agent
