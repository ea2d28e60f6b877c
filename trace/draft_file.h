// A file that appears whole or not at all, and never replaces another.
//
//   DraftFile file;
//   file.Open(path);  file.Append(bytes);  file.Sync();
//   if (file.Publish(path).ok()) file.Keep();
//
// Until Keep, destroying the draft removes the file. Where the file system allows, a draft has no name at all, so that
// even a killed process leaves nothing. Errors name the file and the cause. Not thread-safe.
#ifndef FLEETPROF_TRACE_DRAFT_FILE_H_
#define FLEETPROF_TRACE_DRAFT_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace fleetprof::trace {

// Returns 0 or an errno, which is EEXIST if `to` is taken.
int RenameWithoutReplacing(const char* from, const char* to);

class DraftFile {
 public:
  enum class Hiding : uint8_t {
    kNamelessIfPossible,
    kDotName,  // What NFS and most FUSE file systems get anyway.
  };

  DraftFile() = default;
  DraftFile(DraftFile&& other) noexcept;
  DraftFile& operator=(DraftFile&&) = delete;
  ~DraftFile();

  // Begins a file that is meant to become `path`, whose folder must exist. Call it once.
  absl::Status Open(const std::filesystem::path& path, Hiding hiding = Hiding::kNamelessIfPossible);

  // After a failure every later call fails in the same way, so a file with a hole is never published.
  absl::Status Append(std::string_view bytes);
  absl::Status Sync();

  // Gives the file a name in its folder, or changes that name. ALREADY_EXISTS if it is taken: try another.
  absl::Status Publish(const std::filesystem::path& path);

  // Leaves the published file in place.
  void Keep() { name_.clear(); }

  uint64_t size() const { return size_; }
  const absl::Status& status() const { return status_; }

  // A path by which this process can open the draft, for as long as it lives.
  std::filesystem::path OpenablePath() const;

 private:
  absl::Status Fail(int error);

  std::filesystem::path meant_;  // For messages.
  std::filesystem::path name_;   // What the destructor must remove, if anything.
  int fd_ = -1;
  uint64_t size_ = 0;
  bool synced_ = false;
  absl::Status status_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_DRAFT_FILE_H_
