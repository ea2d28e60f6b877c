// Carries a call of fleetprof_trigger from an application thread to the ring's, with no lock and no allocation.
//
// It holds one. Those that come while it is full are counted, since they would be suppressed anyway. Thread-safe, for
// one taker.
#ifndef FLEETPROF_AGENT_SESSION_CALL_BOX_H_
#define FLEETPROF_AGENT_SESSION_CALL_BOX_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "agent/recorder/clock.h"

namespace fleetprof::agent {

inline constexpr size_t kMaxTriggerNameBytes = 256;

class CallBox {
 public:
  struct Call {
    std::string reason;
    uint32_t thread_id;
    int64_t unix_ns;
  };

  // While it is closed, calls go nowhere.
  void SetOpen(bool is_open) { is_open_.store(is_open); }

  // Returns whether there is news for the taker.
  bool Post(std::string_view reason) {
    if (!is_open_.load()) return false;
    if (State empty = kEmpty; !state_.compare_exchange_strong(empty, kFilling)) {
      missed_.fetch_add(1);
      return false;
    }
    size_ = reason.copy(reason_.data(), reason_.size());
    thread_id_ = static_cast<uint32_t>(syscall(SYS_gettid));
    unix_ns_ = UnixNanos();
    state_.store(kFull);
    return true;
  }

  bool is_empty() const { return state_.load() == kEmpty; }

  // Gives the call, if there is one, to `take`. It is not empty until that has returned.
  template <typename Take>
  void Empty(Take take) {
    if (state_.load() != kFull) return;
    take(Call{{reason_.data(), size_}, thread_id_, unix_ns_});
    state_.store(kEmpty);
  }

  uint64_t TakeMissed() { return missed_.exchange(0); }

 private:
  enum State : uint8_t { kEmpty, kFilling, kFull };

  std::atomic<bool> is_open_ = false;
  std::atomic<State> state_ = kEmpty;
  std::atomic<uint64_t> missed_ = 0;

  // Whoever made the state kFilling has these until it is kFull, and then the taker.
  std::array<char, kMaxTriggerNameBytes> reason_{};
  size_t size_ = 0;
  uint32_t thread_id_ = 0;
  int64_t unix_ns_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_CALL_BOX_H_
