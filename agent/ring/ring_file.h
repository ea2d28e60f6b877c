// The file that backs a ring or a spool, so that its last seconds outlive the process however that ends.
//
//   | RingHeader, in the room of one chunk | chunk | chunk | ...
//
// A process locks its file for as long as it has it mapped. So one that can be locked is a dead process's, even from
// another container.
#ifndef FLEETPROF_AGENT_RING_RING_FILE_H_
#define FLEETPROF_AGENT_RING_RING_FILE_H_

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/recorder/chunk.h"
#include "agent/recorder/clock.h"

namespace fleetprof::agent {

// Stored data: a change to it, or to a chunk's layout, needs a new version, and the reader must go on reading the old.
struct RingHeader {
  static constexpr std::array<char, 16> kMagic = {"fleetprof ring\n"};
  static constexpr uint32_t kVersion = 1;

  // The ring's thread writes one several times a second, and then makes it current.
  struct State {
    Anchor now;
    uint64_t overwritten_ticks;  // See Ring::Marks.
    uint64_t lost_ticks;
    uint64_t device_buffers;  // Those that are not in the file.
    uint64_t report_size;
    std::array<char, 12'000>
        report;  // A CaptureReport's JSON, with the identity, and the sources in the order of their ids.
  };

  std::array<char, 16> magic;
  uint32_t version;
  uint32_t current;  // Indexes `states`.
  uint32_t sources;  // A SourceSet.
  uint32_t step_scope_size;
  Anchor opened;
  std::array<char, kMaxNameBytes> step_scope;
  std::array<State, 2> states;

  // Those of RingOrigin. Each ends at its first NUL.
  std::array<char, 64> listen;
  std::array<char, 3896> logdir;
  std::array<char, 256> run;
  std::array<char, 256> marker;
  uint32_t is_forked;

  // While another window is open, threads write to chunks outside the file, which the ring's thread copies in later.
  uint32_t is_behind;

  const State& state() const { return states[current % 2]; }
};
static_assert(sizeof(RingHeader) == 32'744 && sizeof(RingHeader) <= chunk::kBytes);

struct RingOrigin {
  std::string listen;  // The process's TCP address.

  // Only a spool has these: where its trace was to go, and the file there that stands for it meanwhile.
  std::string logdir;
  std::string run;
  std::string marker;

  bool is_forked = false;  // Such a process often ends by _exit, and so leaves its ring when nothing is wrong.

  bool is_spool() const { return !run.empty(); }
};

RingOrigin OriginOf(const RingHeader& header);

class RingFile {
 public:
  // Takes room for `bytes` of chunks now, so that a full file system is an error here and no signal later. The
  // application may need that file system too, so half of it, or 1 GiB, is always left free. Nobody finds the file
  // before Publish.
  //
  // Until CloseDescriptor, use it on a thread whose descriptors are its own, if there can be one.
  static absl::StatusOr<std::unique_ptr<RingFile>> Create(const std::string& runtime_folder, const std::string& key,
                                                          uint64_t bytes);

  RingFile(const RingFile&) = delete;
  RingFile& operator=(const RingFile&) = delete;
  ~RingFile();

  // Until CloseDescriptor. It is -2, which no call accepts, if the application has closed it.
  int fd() const;
  void CloseDescriptor();

  // Takes room for `bytes` of chunks in all, as Create does, and opens the descriptor again.
  absl::Status Grow(uint64_t bytes);

  void Begin(const Anchor& opened, SourceSet sources, std::string_view step_scope, const RingOrigin& origin = {});
  void Update(const Anchor& now, uint64_t overwritten_ticks, uint64_t lost_ticks, std::string_view report,
              uint64_t device_buffers = 0);

  void SetBehind(bool is_behind);

  // Call it once the file has something to recover.
  void Publish();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit RingFile(std::filesystem::path path) : path_(std::move(path)) {}

  absl::Status Open(int flags);

  std::filesystem::path path_;
  int fd_ = -1;
  std::pair<dev_t, ino_t> identity_;
  uint64_t size_ = 0;
  RingHeader* header_ = nullptr;
};

struct DeadRing {
  std::filesystem::path path;
  int64_t ended_unix_ns = 0;  // When its process was last known to be alive.
  RingOrigin origin;
};

// Those of processes that have ended, the newest last.
std::vector<DeadRing> ListDeadRings(const std::string& runtime_folder);

// Hides a dead ring from ListDeadRings while the result lives, so that two processes do not both save it. Null if
// another has it, or it is gone.
std::shared_ptr<void> ClaimRing(const std::filesystem::path& file);

// Leaves those that ended within `keep_ns`: every spool, and the newest few rings, which give back the room of their
// free chunks. Forked children's rings are counted apart, so that they displace no other.
void RemoveOldRings(const std::string& runtime_folder, int64_t keep_ns);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_RING_FILE_H_
