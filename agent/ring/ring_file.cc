#include "agent/ring/ring_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"

namespace fleetprof::agent {
namespace {

namespace fs = std::filesystem;

constexpr char kFolder[] = "rings";
constexpr char kSuffix[] = ".ring";

// The ranks of a machine with eight cards, twice.
constexpr size_t kMostDeadRings = 16;

constexpr uint64_t kMostLeftFree = uint64_t{1} << 30;

template <size_t kSize>
std::string TextOf(const std::array<char, kSize>& field) {
  return {field.data(), strnlen(field.data(), kSize)};
}

}  // namespace

RingOrigin OriginOf(const RingHeader& header) {
  return {TextOf(header.listen), TextOf(header.logdir), TextOf(header.run), TextOf(header.marker)};
}

std::vector<DeadRing> ListDeadRings(const std::string& runtime_folder) {
  std::vector<DeadRing> dead;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(runtime_folder) / kFolder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const int fd =
        entry->path().extension() == kSuffix ? open(entry->path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0) continue;
    // One with nothing in it has only just been made, and is about to be locked.
    if (struct stat file{}; fstat(fd, &file) == 0 && file.st_size > 0 && flock(fd, LOCK_SH | LOCK_NB) == 0) {
      // Writing through a mapping does not change a file's time.
      const auto header = std::make_unique<RingHeader>();
      const bool is_known = pread(fd, header.get(), sizeof(RingHeader), 0) == sizeof(RingHeader) &&
                            header->version == RingHeader::kVersion;
      dead.push_back({entry->path(),
                      std::max(is_known ? header->state().now.unix_ns : 0, file.st_mtim.tv_sec * 1'000'000'000),
                      is_known ? OriginOf(*header) : RingOrigin()});
    }
    // A child that was forked meanwhile would keep the lock.
    flock(fd, LOCK_UN);
    close(fd);
  }
  std::ranges::sort(dead, {}, &DeadRing::ended_unix_ns);
  return dead;
}

RingClaim::RingClaim(const fs::path& file) : fd_(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  // Whoever lists the rings has each for a moment.
  for (int tries = 0; fd_ >= 0 && !is_held_ && tries < 20; ++tries) {
    if (tries > 0) usleep(1000);
    is_held_ = flock(fd_, LOCK_EX | LOCK_NB) == 0;
  }
  struct stat status{};
  is_held_ = is_held_ && fstat(fd_, &status) == 0 && status.st_nlink > 0;
}

RingClaim::~RingClaim() {
  if (fd_ < 0) return;
  flock(fd_, LOCK_UN);
  close(fd_);
}

absl::StatusOr<std::unique_ptr<RingFile>> RingFile::Create(const std::string& runtime_folder, const std::string& key,
                                                           uint64_t bytes) {
  const fs::path folder = fs::path(runtime_folder) / kFolder;
  mkdir(folder.c_str(), 0700);
  // A restarted container's process may have its predecessor's key.
  const fs::path path = folder / absl::StrCat(key, "-", UnixNanos(), kSuffix);
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot create a file in " + folder.native());
  std::unique_ptr<RingFile> file(new RingFile(path, fd));
  if (flock(fd, LOCK_EX) != 0) return absl::ErrnoToStatus(errno, "cannot lock a file in " + folder.native());
  if (absl::Status status = file->Grow(bytes); !status.ok()) return status;
  void* const header = mmap(nullptr, chunk::kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (header == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map a file in " + folder.native());
  // A child that had it mapped would keep it locked.
  madvise(header, chunk::kBytes, MADV_DONTFORK);
  file->header_ = static_cast<RingHeader*>(header);
  return file;
}

RingFile::~RingFile() {
  unlink(path_.c_str());
  CloseDescriptor();
  if (header_ != nullptr) munmap(header_, chunk::kBytes);
}

void RingFile::CloseDescriptor() {
  if (fd_ >= 0) close(std::exchange(fd_, -1));
}

absl::Status RingFile::Grow(uint64_t bytes) {
  const auto cannot = [&](int error) {
    return absl::ErrnoToStatus(error, "cannot take room in " + path_.parent_path().native());
  };
  if (fd_ < 0) fd_ = open(path_.c_str(), O_RDWR | O_CLOEXEC);
  if (fd_ < 0) return cannot(errno);
  const uint64_t more = chunk::kBytes + bytes - size_;
  if (more == 0) return absl::OkStatus();
  if (struct statvfs disk{};
      fstatvfs(fd_, &disk) == 0 && disk.f_blocks > 0 &&
      disk.f_bavail * disk.f_frsize < more + std::min(disk.f_blocks * disk.f_frsize / 2, kMostLeftFree)) {
    return cannot(ENOSPC);
  }
  if (fallocate(fd_, 0, static_cast<off_t>(size_), static_cast<off_t>(more)) != 0) return cannot(errno);
  size_ += more;
  return absl::OkStatus();
}

void RingFile::Begin(const Anchor& opened, SourceSet sources, std::string_view step_scope, const RingOrigin& origin) {
  origin.listen.copy(header_->listen.data(), header_->listen.size());
  origin.logdir.copy(header_->logdir.data(), header_->logdir.size());
  origin.run.copy(header_->run.data(), header_->run.size());
  origin.marker.copy(header_->marker.data(), header_->marker.size());
  header_->magic = RingHeader::kMagic;
  header_->version = RingHeader::kVersion;
  header_->sources = sources;
  header_->opened = opened;
  header_->step_scope_size = step_scope.copy(header_->step_scope.data(), header_->step_scope.size());
}

void RingFile::Update(const Anchor& now, uint64_t overwritten_ticks, uint64_t lost_ticks, std::string_view report,
                      uint64_t device_buffers) {
  const uint32_t next = 1 - header_->current % 2;
  RingHeader::State& state = header_->states[next];
  state.now = now;
  state.overwritten_ticks = overwritten_ticks;
  state.lost_ticks = lost_ticks;
  state.device_buffers = device_buffers;
  state.report_size = report.copy(state.report.data(), state.report.size());
  // Release: a process that is killed before this leaves the other state whole.
  std::atomic_ref(header_->current).store(next, std::memory_order_release);
}

void RemoveOldRings(const std::string& runtime_folder, int64_t keep_ns) {
  const std::vector<DeadRing> dead = ListDeadRings(runtime_folder);
  size_t rings = 0;
  for (auto ring = dead.rbegin(); ring != dead.rend(); ++ring) {
    if ((!ring->origin.is_spool() && ++rings > kMostDeadRings) || ring->ended_unix_ns < UnixNanos() - keep_ns)
      unlink(ring->path.c_str());
  }
}

}  // namespace fleetprof::agent
