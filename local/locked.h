// Opens and locks a file or a folder, for as long as it lives.
#ifndef FLEETPROF_LOCAL_LOCKED_H_
#define FLEETPROF_LOCAL_LOCKED_H_

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace fleetprof::local {

class Locked {
 public:
  // `lock` is LOCK_SH or LOCK_EX. Gives up once another has kept the lock for `wait_ms`.
  Locked(const std::filesystem::path& path, int open_flags, int lock, int wait_ms)
      : fd_(open(path.c_str(), open_flags | O_CLOEXEC | O_NONBLOCK)) {
    while (fd_ >= 0 && !(is_held_ = flock(fd_, lock | LOCK_NB) == 0) && errno == EWOULDBLOCK && wait_ms-- > 0) {
      usleep(1000);
    }
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    if (fd_ < 0) return;
    // A child that was forked meanwhile would keep the lock.
    flock(fd_, LOCK_UN);
    close(fd_);
  }

  explicit operator bool() const { return is_held_; }
  int fd() const { return fd_; }

 private:
  int fd_;
  bool is_held_ = false;
};

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_LOCKED_H_
