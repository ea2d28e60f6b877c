#include "trace/draft_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace fleetprof::trace {
namespace {

std::string DescriptorPath(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

int OpenNameless(const std::filesystem::path& folder) {
  const int fd = open(folder.empty() ? "." : folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  // Such a file can be given a name only through /proc.
  if (fd < 0 || access(DescriptorPath(fd).c_str(), F_OK) == 0) return fd;
  close(fd);
  return -1;
}

// A write past this limit raises SIGXFSZ, which would end the process.
bool PassesFileSizeLimit(uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur;
}

}  // namespace

int RenameWithoutReplacing(const char* from, const char* to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return 0;
  if (errno == EEXIST) return errno;
  if (link(from, to) == 0) {
    unlink(from);
    return 0;
  }
  if (errno == EEXIST) return errno;
  // Buckets mounted through FUSE have neither call. There only a writer in the same instant can slip through.
  struct stat existing{};
  if (lstat(to, &existing) == 0) return EEXIST;
  return rename(from, to) == 0 ? 0 : errno;
}

DraftFile::DraftFile(DraftFile&& other) noexcept
    : meant_(std::move(other.meant_)),
      name_(std::exchange(other.name_, {})),
      fd_(std::exchange(other.fd_, -1)),
      size_(other.size_),
      synced_(other.synced_),
      status_(std::move(other.status_)) {}

DraftFile::~DraftFile() {
  if (fd_ >= 0) close(fd_);
  if (!name_.empty()) unlink(name_.c_str());
}

std::filesystem::path DraftFile::OpenablePath() const {
  return name_.empty() ? std::filesystem::path(DescriptorPath(fd_)) : name_;
}

absl::Status DraftFile::Fail(int error) {
  return status_ = absl::ErrnoToStatus(error, absl::StrCat("cannot write ", meant_.native()));
}

absl::Status DraftFile::Open(const std::filesystem::path& path, Hiding hiding) {
  meant_ = path;
  if (hiding == Hiding::kNamelessIfPossible) fd_ = OpenNameless(path.parent_path());
  for (int attempt = 0; fd_ < 0; ++attempt) {
    std::filesystem::path name =
        path.parent_path() / absl::StrCat(".", path.filename().native(), ".", getpid(), "-", attempt, ".draft");
    fd_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd_ >= 0) {
      name_ = std::move(name);
    } else if (errno != EEXIST && errno != EINTR) {
      return Fail(errno);
    }
  }
  return absl::OkStatus();
}

absl::Status DraftFile::Append(std::string_view bytes) {
  if (!status_.ok()) return status_;
  if (PassesFileSizeLimit(size_ + bytes.size())) return Fail(EFBIG);
  while (!bytes.empty()) {
    const ssize_t written = write(fd_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return Fail(written < 0 ? errno : EIO);
    bytes.remove_prefix(static_cast<size_t>(written));
    size_ += static_cast<uint64_t>(written);
    synced_ = false;
  }
  return absl::OkStatus();
}

absl::Status DraftFile::Sync() {
  if (!status_.ok() || synced_) return status_;
  // The last two errors come from file systems that have no such call.
  while (fsync(fd_) != 0 && errno != EINVAL && errno != ENOSYS) {
    if (errno != EINTR) return Fail(errno);
  }
  synced_ = true;
  return absl::OkStatus();
}

absl::Status DraftFile::Publish(const std::filesystem::path& path) {
  if (!status_.ok()) return status_;
  int error = 0;
  if (!name_.empty()) {
    error = RenameWithoutReplacing(name_.c_str(), path.c_str());
  } else if (linkat(AT_FDCWD, DescriptorPath(fd_).c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    error = errno;
  }
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("cannot write ", path.native()));
  name_ = path;
  return absl::OkStatus();
}

}  // namespace fleetprof::trace
