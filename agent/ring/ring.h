// A window that never fills: it forgets old chunks to make room for new ones.
//
//   absl::StatusOr<std::unique_ptr<Ring>> ring = Ring::Open(recorder, sources, bytes, count_records);
//   while (ring->Wait(limit), running) ring->Tend();      // on a thread of its own
//   absl::StatusOr<Ring::Past> past = ring->Take(from, until, bytes);
//
// Writers never wait for it. Its thread keeps an eighth of the ring free, and a burst that outruns that thread is
// dropped and counted.
//
// The ring has chunks of its own, which a file may back. A chunk that another window shares, or that was lent to a
// device's tracer, is an ordinary one. The ring keeps a copy of it up to date, and lets go of the original once that
// can no longer change.
#ifndef FLEETPROF_AGENT_RING_RING_H_
#define FLEETPROF_AGENT_RING_RING_H_

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "agent/recorder/recorder.h"
#include "agent/ring/lookout.h"

namespace fleetprof::agent {

// Thread-safe. A recorder has at most one.
class Ring {
 public:
  // See DeviceSource::Disown.
  using Disown = std::function<uint64_t(SourceId source, std::span<char> buffer)>;

  // When something last happened, in ticks, or 0.
  struct Marks {
    uint64_t overwritten = 0;  // The time of the newest event that has been forgotten.
    uint64_t lost = 0;         // An event was dropped or rejected.
  };

  // What has come since it was opened, kept or not.
  struct Traffic {
    std::array<uint64_t, kSourceCount> events{};
    uint64_t operators = 0;  // Among those.
  };

  struct Past {
    Snapshot snapshot;
    int64_t complete_since_unix_ns = 0;  // Nothing that happened after this has been forgotten.
  };

  static absl::StatusOr<std::unique_ptr<Ring>> Open(Recorder& recorder, SourceSet sources, uint64_t bytes,
                                                    Disown disown);

  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  const Anchor& opened() const { return window_->opened(); }

  // Until then it has no memory, and Wait needs no limit.
  bool has_events() const { return window_->has_events(); }

  // Gives it its own chunks, in a file from `offset` on unless `fd` is -1. `bytes` may be less than it was opened with.
  // Call it until it succeeds.
  absl::Status Settle(uint64_t bytes, int fd, size_t offset);

  // Returns when room is short, after Recorder::WakeRing, or at the limit if there is one.
  void Wait(std::optional<std::chrono::milliseconds> limit);

  // Shows it the ranges that are open now, and each that is read from now on. It may be null.
  void Watch(std::unique_ptr<Lookout> lookout);

  // Some of those that it was opened with. It forgets the others' device buffers, which may not outlive their tracers.
  void SetSources(SourceSet sources);

  // Whether no other window is open.
  bool is_alone() const;

  Traffic traffic();

  // Reads what is new, and makes room.
  Marks Tend();

  // Copies the events between two times, the newest first if `bytes` cannot hold them all. No writer waits for it. The
  // counts of losses are right to within a chunk of each thread, or a tenth of a second.
  absl::StatusOr<Past> Take(int64_t from_unix_ns, int64_t until_unix_ns, uint64_t bytes);

  int64_t CompleteSince();

 private:
  using Counts = std::array<uint64_t, kSourceCount>;

  struct Held {
    ChunkId live = 0;  // What its writer writes to. 0 once only the copy is needed.
    ChunkId copy = 0;
    bool is_sealed = false;  // Its writer has left it.
    bool is_buffer = false;
    uint32_t read = sizeof(chunk::Header);
    uint32_t owner = 0;  // A thread, or beyond their ids a device's source.
    uint64_t base_ticks = 0;
    uint64_t first_ticks = 0;
    uint64_t last_ticks = 0;     // The latest start or end.
    std::vector<uint16_t> open;  // Where ranges are that were open when last seen.
    std::vector<Lookout::Watched> watched;
    std::array<uint16_t, kSourceCount> events{};

    ChunkId id() const { return live != 0 ? live : copy; }
    int64_t cost() const { return is_buffer ? chunk::kBufferCostBytes : chunk::kBytes; }
  };

  struct Losses {
    Counts overwritten{};
    Counts dropped{};
    Counts rejected{};
  };

  Ring(Recorder& recorder, std::unique_ptr<Window> window, Disown disown);

  std::atomic<int64_t>& bytes_left() const { return recorder_.slots_[window_->slot_].bytes_left; }
  ChunkPool::Holders holder() const { return 1U << window_->slot_; }

  // These need mutex_.
  void TendLocked();
  void Read(Held& held, uint64_t now);
  uint64_t Scan(Held& held, uint32_t committed, bool only_open);  // Returns how many were operators.
  void KeepCopy(Held& held);
  void Release(ChunkId id, ChunkPool::Holders holders);
  void MakeRoom(uint64_t now);
  void Forget(uint64_t serial, uint64_t now);
  void CountLosses(uint64_t now);
  Losses& LossesAt(uint64_t ticks);
  Anchor CompleteSince(const Anchor& now) const;

  Recorder& recorder_;
  std::unique_ptr<Window> window_;
  const Disown disown_;

  std::mutex mutex_;
  int64_t bytes_;
  bool is_settled_ = false;
  std::map<uint64_t, Held> held_;   // In the order in which they were found.
  std::vector<bool> is_live_;       // By ChunkId, for each Held::live.
  std::vector<uint64_t> changing_;  // The serials of those that must be read again.
  uint64_t last_serial_ = 0;
  std::unique_ptr<Lookout> lookout_;
  Traffic traffic_;
  Marks marks_;
  Losses counted_;                     // The recorder's, since the ring was opened.
  std::map<uint64_t, Losses> losses_;  // By the end of the period in which they were.
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_RING_H_
