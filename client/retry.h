// Paces the attempts at a call that is safe to repeat.
//
//   Retry retry(channel.timeout());
//   do { status = Call(); } while (absl::IsUnavailable(status) && retry.Pause());
#ifndef FLEETPROF_CLIENT_RETRY_H_
#define FLEETPROF_CLIENT_RETRY_H_

#include <algorithm>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace fleetprof::client {

class Retry {
 public:
  // Long enough for a neighbour to take over a port, and short enough that a process which has exited holds up nobody.
  static constexpr absl::Duration kLongestPatience = absl::Seconds(3);

  explicit Retry(absl::Duration timeout) : patience_(std::min(timeout, kLongestPatience)) {}

  // Waits before the next attempt, though not before the second. False once failures have lasted too long.
  bool Pause() {
    if (pause_ == absl::ZeroDuration()) give_up_ = absl::Now() + patience_;
    if (absl::Now() + pause_ > give_up_) return false;
    absl::SleepFor(pause_);
    pause_ = std::clamp(2 * pause_, absl::Milliseconds(20), absl::Milliseconds(250));
    return true;
  }

  // Forgets the failures so far.
  void NoteProgress() { pause_ = absl::ZeroDuration(); }

 private:
  absl::Duration patience_;
  absl::Duration pause_;
  absl::Time give_up_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_RETRY_H_
