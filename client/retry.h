// Paces the attempts at a call that is safe to repeat.
//
//   Retry retry(channel.timeout());
//   while (absl::IsUnavailable(status = Call()) && (pause = retry.Next(status))) absl::SleepFor(*pause);
#ifndef FLEETPROF_CLIENT_RETRY_H_
#define FLEETPROF_CLIENT_RETRY_H_

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "client/channel.h"

namespace fleetprof::client {

class Retry {
 public:
  // Long enough for a neighbour to take over a port, and short enough that a process which has exited holds up nobody.
  static constexpr absl::Duration kLongestPatience = absl::Seconds(3);

  explicit Retry(absl::Duration timeout) : timeout_(timeout) {}

  // How long to wait before the next attempt, which for the second is not at all. Empty once failures have lasted too
  // long. A network that is cut gets the whole timeout to mend, unlike a peer that answers with a refusal or nonsense.
  std::optional<absl::Duration> Next(const absl::Status& failure) {
    if (pause_ == absl::ZeroDuration()) first_failure_ = absl::Now();
    const bool is_cut = absl::IsUnavailable(failure) && !IsNobodyThere(failure) && !IsConnectionBroken(failure);
    if (absl::Now() + pause_ - first_failure_ > (is_cut ? timeout_ : std::min(timeout_, kLongestPatience))) {
      return std::nullopt;
    }
    return std::exchange(pause_, std::clamp(2 * pause_, absl::Milliseconds(20), absl::Milliseconds(250)));
  }

  // Forgets the failures so far.
  void NoteProgress() { pause_ = absl::ZeroDuration(); }

 private:
  absl::Duration timeout_;
  absl::Duration pause_;
  absl::Time first_failure_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_RETRY_H_
