// The file that backs a ring, so that its last seconds outlive the process however that ends.
//
//   | RingHeader, in the room of one chunk | chunk | chunk | ...
//
// A process locks its file for as long as it has it mapped. So one that can be locked is a dead process's, even from
// another container.
#ifndef FLEETPROF_AGENT_RING_RING_FILE_H_
#define FLEETPROF_AGENT_RING_RING_FILE_H_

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
};
static_assert(sizeof(RingHeader) == 28'248 && sizeof(RingHeader) <= chunk::kBytes);

class RingFile {
 public:
  // Takes all of its room now, so that a full file system is an error here and no signal later.
  static absl::StatusOr<std::unique_ptr<RingFile>> Create(const std::string& runtime_folder, const std::string& key,
                                                          uint64_t bytes);

  RingFile(const RingFile&) = delete;
  RingFile& operator=(const RingFile&) = delete;
  ~RingFile();

  // Until CloseDescriptor. The application may close any that we keep.
  int fd() const { return fd_; }
  void CloseDescriptor();

  void Begin(const Anchor& opened, SourceSet sources, std::string_view step_scope);
  void Update(const Anchor& now, uint64_t overwritten_ticks, uint64_t lost_ticks, std::string_view report);

  const std::filesystem::path& path() const { return path_; }

 private:
  RingFile(std::filesystem::path path, int fd) : path_(std::move(path)), fd_(fd) {}

  const std::filesystem::path path_;
  int fd_;
  RingHeader* header_ = nullptr;
};

// Those of processes that have ended, the newest last.
std::vector<std::filesystem::path> ListDeadRings(const std::string& runtime_folder);

// Leaves the newest few, of those that ended within `keep_ns`.
void RemoveOldRings(const std::string& runtime_folder, int64_t keep_ns);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_RING_FILE_H_
