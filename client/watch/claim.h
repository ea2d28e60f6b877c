// Lets one watcher at a time work on a subject, among all that share a logdir.
//
//   absl::StatusOr<std::unique_ptr<Claim>> claim = Claim::Take(store, "job train", give_up);
//
// The claim is the file LOGDIR/fleetprof/claims/HASH.json, which its holder keeps rewriting. One that stands still is
// taken over. So a holder that is killed holds up the others for a while, and no two clocks need agree.
#ifndef FLEETPROF_CLIENT_WATCH_CLAIM_H_
#define FLEETPROF_CLIENT_WATCH_CLAIM_H_

#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/store/store.h"

namespace fleetprof::client {

class Claim {
 public:
  // Waits for whoever has it. CANCELLED if `give_up` ends that wait.
  static absl::StatusOr<std::unique_ptr<Claim>> Take(Store& store, std::string_view subject,
                                                     const std::stop_token& give_up,
                                                     absl::Duration stale_after = absl::Seconds(10));

  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

 private:
  Claim(Store& store, std::string_view subject);

  std::string Content(uint64_t beat) const;
  bool IsStillOurs() const;
  absl::Status Await(const std::stop_token& give_up, absl::Duration stale_after);

  Store& store_;
  const std::string path_;
  const std::string token_;
  std::string takeover_;  // The file that made us the only one to remove a stale claim.
  std::jthread renewer_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_WATCH_CLAIM_H_
