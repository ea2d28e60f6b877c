// Waits for a set of tasks to get somewhere, but not for those that lag far behind.
//
//   round.Expect();  ...  round.Arrive(status.ok());      // each of them
//   co_await round.AwaitAll();                             // one other
#ifndef FLEETPROF_CLIENT_ASYNC_ROUND_H_
#define FLEETPROF_CLIENT_ASYNC_ROUND_H_

#include <stop_token>

#include "absl/time/time.h"
#include "client/async/loop.h"

namespace fleetprof::client {

class Round {
 public:
  Round(Loop& loop, absl::Duration patience) : loop_(loop), patience_(patience) {}

  void Expect(size_t count = 1) { missing_ += count; }

  // One of them has only now had its turn, or has heard something. It deserves the whole patience.
  void NoteProgress() { last_progress_ = loop_.Now(); }

  // A failure shows nothing of how long an answer takes, so the patience runs only after the first success.
  void Arrive(bool succeeded) {
    if (succeeded) NoteProgress();
    const bool is_first = succeeded && !std::exchange(any_succeeded_, true);
    if (--missing_ == 0 || is_first) std::exchange(news_, std::stop_source()).request_stop();
  }

  // Returns when all have arrived, or when some have succeeded and there has been no progress for the patience.
  Task<> AwaitAll() {
    while (missing_ > 0 && loop_.Now() < Deadline()) co_await loop_.Until(Deadline(), news_.get_token());
  }

  absl::Time last_progress() const { return last_progress_; }

 private:
  absl::Time Deadline() const { return any_succeeded_ ? last_progress_ + patience_ : absl::InfiniteFuture(); }

  Loop& loop_;
  const absl::Duration patience_;
  size_t missing_ = 0;
  bool any_succeeded_ = false;
  absl::Time last_progress_ = loop_.Now();
  std::stop_source news_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_ASYNC_ROUND_H_
