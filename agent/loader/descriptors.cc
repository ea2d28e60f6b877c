#include "agent/loader/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace fleetprof::loader {
namespace {

// Newer than the oldest headers that we build with.
constexpr long kCloseRange = 436;
constexpr unsigned kCloseRangeUnshare = 2;

// Under 1024, so that the kernel's table stays at a size that it has in most processes.
constexpr rlim_t kHighNumber = 960;

bool UnshareByCloseRange(const std::vector<int>& kept) {
  if (syscall(kCloseRange, kept.empty() ? 0 : kept.back() + 1, ~0U, kCloseRangeUnshare) != 0) return false;
  int first = 0;
  for (const int fd : kept) {
    if (first < fd) syscall(kCloseRange, first, fd - 1, 0);
    first = fd + 1;
  }
  return true;
}

// For kernels before 5.9. Container sandboxes usually forbid it.
bool UnshareByHand(const std::vector<int>& kept) {
  if (access("/proc/thread-self/fd", R_OK) != 0 || unshare(CLONE_FILES) != 0) return false;
  for (int fd = 0; fd < 3; ++fd) close(fd);  // Makes room, if the table is full.
  DIR* const listing = opendir("/proc/thread-self/fd");
  if (listing == nullptr) return true;
  while (const dirent* entry = readdir(listing)) {
    const auto fd = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (fd > 2 && !std::ranges::binary_search(kept, fd)) close(fd);
  }
  closedir(listing);
  return true;
}

}  // namespace

Descriptor Descriptor::Adopt(int fd) {
  if (fd < 0) return {};
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  int high = fcntl(fd, F_DUPFD_CLOEXEC, std::min(kHighNumber, limit.rlim_cur / 16 * 15));
  if (high < 0) high = fcntl(fd, F_DUPFD_CLOEXEC, 3);
  close(fd);
  return Watch(high);
}

Descriptor Descriptor::Watch(int fd) {
  Descriptor descriptor;
  if (struct stat file{}; fstat(fd, &file) == 0) {
    descriptor.fd_ = fd;
    descriptor.device_ = file.st_dev;
    descriptor.inode_ = file.st_ino;
  }
  return descriptor;
}

bool Descriptor::IsLost() const {
  struct stat file{};
  return fd_ >= 0 && (fstat(fd_, &file) != 0 || file.st_dev != device_ || file.st_ino != inode_);
}

void Descriptor::Close() {
  if (fd_ >= 0 && !IsLost()) close(fd_);
  fd_ = -1;
}

bool TakePrivateDescriptors(std::vector<int> kept) {
  std::ranges::sort(kept);
  // Closing these copies releases none of the application's record locks, which belong to its own table.
  if (!UnshareByCloseRange(kept) && !UnshareByHand(kept)) return false;
  for (int fd = 0; fd < 3; ++fd) {
    if (open("/dev/null", O_RDWR | O_CLOEXEC) < 0) open("/", O_PATH | O_CLOEXEC);
  }
  return true;
}

}  // namespace fleetprof::loader
