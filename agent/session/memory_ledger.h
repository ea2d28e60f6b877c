// Keeps agents from promising more memory between them than their cgroup has.
//
//   absl::StatusOr<MemoryLedger::Promise> promise = ledger.Reserve(256 << 20, MemoryLedger::Fit::kShrink);
//
// A buffer's pages are touched only as it fills, so the kernel's count of used memory does not show what is to come.
// Each agent therefore notes its promises in a file beside its registration, and reads its neighbours'. Thread-safe.
#ifndef FLEETPROF_AGENT_SESSION_MEMORY_LEDGER_H_
#define FLEETPROF_AGENT_SESSION_MEMORY_LEDGER_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "agent/session/cgroup.h"

namespace fleetprof::agent {

class MemoryLedger {
 public:
  // Memory that may yet be touched. The ledger must outlive it.
  class Promise {
   public:
    Promise() = default;
    Promise(Promise&& other) noexcept : ledger_(std::exchange(other.ledger_, nullptr)), bytes_(other.bytes_) {}
    Promise& operator=(Promise&&) = delete;
    ~Promise() { ReduceTo(0); }

    uint64_t bytes() const { return bytes_; }
    void ReduceTo(uint64_t bytes);

   private:
    friend class MemoryLedger;
    Promise(MemoryLedger* ledger, uint64_t bytes) : ledger_(ledger), bytes_(bytes) {}

    MemoryLedger* ledger_ = nullptr;
    uint64_t bytes_ = 0;
  };

  enum class Fit : uint8_t {
    kExact,
    kShrink,  // Takes at most half of what is left, so that neighbours and the application have some too.
  };

  // With an empty folder, the ledger is this process's alone.
  MemoryLedger(Cgroup cgroup, std::string folder, std::string key)
      : cgroup_(std::move(cgroup)), folder_(std::move(folder)), key_(std::move(key)) {}

  // RESOURCE_EXHAUSTED, with the figures, if the cgroup has no room.
  absl::StatusOr<Promise> Reserve(uint64_t bytes, Fit fit);

 private:
  uint64_t PromisedByNeighbours() const;
  void Publish() const;

  const Cgroup cgroup_;
  const std::string folder_;
  const std::string key_;
  std::mutex mutex_;
  std::string group_;  // Empty while no limit has been seen.
  uint64_t promised_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_MEMORY_LEDGER_H_
