#include "agent/session/memory_ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "agent/out_of_memory/survive.h"
#include "local/locked.h"
#include "local/registry.h"
#include "local/values.h"

namespace fleetprof::agent {
namespace {

// A file is "FORMAT GROUP BYTES". The bytes have a fixed width, so that one write replaces them.
constexpr std::string_view kFormat = "1";

}  // namespace

void MemoryLedger::Promise::ReduceTo(uint64_t bytes) {
  if (ledger_ == nullptr || bytes >= bytes_) return;
  const std::lock_guard lock(ledger_->mutex_);
  ledger_->promised_ -= std::exchange(bytes_, bytes) - bytes;
  // If this fails, the neighbours count too much until the next change.
  Survives([&] { ledger_->Publish(); });
}

absl::StatusOr<MemoryLedger::Promise> MemoryLedger::Reserve(uint64_t bytes, Fit fit) {
  const std::lock_guard lock(mutex_);
  const std::optional<MemoryLimit> limit = cgroup_.Memory();
  // Makes reading the neighbours' promises and adding ours one step. A neighbour that is frozen with the lock in hand
  // delays a start by a second.
  const local::Locked turn(limit ? folder_ : "", O_RDONLY | O_DIRECTORY, LOCK_EX, 1000);
  if (limit) {
    group_ = limit->group;
    const uint64_t promised = promised_ + PromisedByNeighbours();
    const uint64_t margin = limit->limit_bytes / 20;
    const uint64_t room = limit->limit_bytes - std::min(limit->limit_bytes, limit->used_bytes + promised + margin);
    if (fit == Fit::kShrink) bytes = std::min(bytes, std::max(room / 2 >> 20 << 20, local::kMinBufferBytes));
    if (bytes > room) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a buffer of ", local::FormatSize(bytes), " does not fit the process's memory limit of ",
                       local::FormatSize(limit->limit_bytes), ": ", local::FormatSize(limit->used_bytes),
                       " is in use, ", local::FormatSize(promised), " is promised to other captures, and ",
                       local::FormatSize(margin), " is kept free. ",
                       room >= local::kMinBufferBytes ? "Ask for at most " + local::FormatSize(room >> 20 << 20)
                                                      : "Raise the limit"));
    }
  }
  promised_ += bytes;
  absl::Cleanup take_back = [&] { promised_ -= bytes; };
  Publish();
  std::move(take_back).Cancel();
  return Promise(this, bytes);
}

uint64_t MemoryLedger::PromisedByNeighbours() const {
  uint64_t total = 0;
  for (const local::Registration& agent : local::ListAgents(folder_)) {
    const std::vector<std::string> fields =
        absl::StrSplit(local::ReadSmallFile(local::BudgetPath(folder_, agent.key)), ' ');
    uint64_t bytes = 0;
    if (agent.key != key_ && fields.size() >= 3 && fields[1] == group_ && absl::SimpleAtoi(fields[2], &bytes))
      total += bytes;
  }
  return total;
}

void MemoryLedger::Publish() const {
  if (folder_.empty() || group_.empty()) return;
  const std::string path = local::BudgetPath(folder_, key_);
  const std::string record = absl::StrFormat("%s %s %020d\n", kFormat, group_, promised_);
  const int fd = promised_ > 0 ? open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600) : -1;
  if (fd < 0 || write(fd, record.data(), record.size()) < 0) unlink(path.c_str());
  if (fd >= 0) close(fd);
}

}  // namespace fleetprof::agent
