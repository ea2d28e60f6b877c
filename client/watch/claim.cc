#include "client/watch/claim.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/crc/crc32c.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/agent_client.h"

namespace fleetprof::client {
namespace {

constexpr uint64_t kMaxClaimBytes = 4096;
constexpr int kBeatsUntilStale = 5;

// Two subjects with one hash only wait for each other.
std::string Hash(std::string_view text) {
  return absl::StrCat(absl::Hex(static_cast<uint32_t>(absl::ComputeCrc32c(text)), absl::kZeroPad8));
}

// False if the signal came first.
bool Rest(absl::Duration time, const std::stop_token& signal) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, signal, absl::ToChronoNanoseconds(time), [] { return false; });
  return !signal.stop_requested();
}

}  // namespace

Claim::Claim(Store& store, std::string_view subject)
    : store_(store), path_(absl::StrCat("fleetprof/claims/", Hash(subject), ".json")), token_(NewSessionId()) {}

std::string Claim::Content(uint64_t beat) const {
  return absl::StrCat(R"({"version": 1, "holder": ")", token_, R"(", "beat": )", beat, "}\n");
}

bool Claim::IsStillOurs() const {
  return absl::StrContains(store_.Read(path_, 0, kMaxClaimBytes).value_or(""), token_);
}

absl::Status Claim::Await(const std::stop_token& give_up, absl::Duration stale_after) {
  std::string seen;
  auto since = std::chrono::steady_clock::now();
  int attempts = 0;
  for (absl::Duration pause = absl::Milliseconds(20);; pause = std::min(2 * pause, stale_after / 20)) {
    absl::Status created = store_.Create(path_, Content(0));
    if (!absl::IsAlreadyExists(created)) return created;
    const absl::StatusOr<std::string> content = store_.Read(path_, 0, kMaxClaimBytes);
    if (!content.ok() && !absl::IsNotFound(content.status())) return content.status();
    // A request that was sent again may have met the file that it made itself.
    if (content.ok() && absl::StrContains(*content, token_)) return absl::OkStatus();
    const auto now = std::chrono::steady_clock::now();
    if (content.ok() && *content != seen) {
      seen = *content;
      since = now;
      attempts = 0;
    } else if (absl::FromChrono(now - since) > stale_after) {
      // Only one may remove it, or a second would remove the claim that the first has made since.
      const std::string takeover = absl::StrCat(path_, ".", Hash(seen), "-", ++attempts);
      since = now;
      if (store_.Create(takeover, Content(0)).ok()) {
        takeover_ = takeover;
        if (absl::Status removed = store_.Delete(path_); !removed.ok()) return removed;
      }
    }
    if (!Rest(pause, give_up)) return absl::CancelledError("another watcher is at work on it");
  }
}

absl::StatusOr<std::unique_ptr<Claim>> Claim::Take(Store& store, std::string_view subject,
                                                   const std::stop_token& give_up, absl::Duration stale_after) {
  std::unique_ptr<Claim> claim(new Claim(store, subject));
  if (absl::Status taken = claim->Await(give_up, stale_after); !taken.ok()) return taken;
  claim->renewer_ = std::jthread([&own = *claim, stale_after](const std::stop_token& ending) {
    for (uint64_t beat = 1; Rest(stale_after / kBeatsUntilStale, ending); ++beat) {
      if (own.IsStillOurs()) own.store_.Replace(own.path_, own.Content(beat)).IgnoreError();  // The next beat may do.
    }
  });
  return claim;
}

// What cannot be removed goes stale.
Claim::~Claim() {
  if (renewer_.joinable()) {
    renewer_.request_stop();
    renewer_.join();
    if (IsStillOurs()) store_.Delete(path_).IgnoreError();
  }
  if (!takeover_.empty()) store_.Delete(takeover_).IgnoreError();
}

}  // namespace fleetprof::client
