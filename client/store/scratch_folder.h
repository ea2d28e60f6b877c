// A private folder under TMPDIR, for files on their way to S3. It is removed with all that is in it.
#ifndef FLEETPROF_CLIENT_STORE_SCRATCH_FOLDER_H_
#define FLEETPROF_CLIENT_STORE_SCRATCH_FOLDER_H_

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace fleetprof::client {

class ScratchFolder {
 public:
  ScratchFolder() {
    const char* const chosen = std::getenv("TMPDIR");
    const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
    if (std::string name = parent + "/fleetprof-upload-XXXXXX"; mkdtemp(name.data()) != nullptr) {
      path_ = name;
    } else {
      status_ = absl::FailedPreconditionError(absl::StrCat("cannot keep files in ", parent, " on their way to S3: ",
                                                           std::strerror(errno), ". Set TMPDIR to another folder"));
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    if (status_.ok()) std::filesystem::remove_all(path_, ignored);
  }

  const absl::Status& status() const { return status_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  absl::Status status_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_SCRATCH_FOLDER_H_
