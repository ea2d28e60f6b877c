#include "agent/ring/ring_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "local/locked.h"

namespace fleetprof::agent {
namespace {

namespace fs = std::filesystem;
using local::Locked;

constexpr char kFolder[] = "rings";
constexpr char kSuffix[] = ".ring";
constexpr char kDraftSuffix[] = ".draft";

// The ranks of a machine with eight cards, twice.
constexpr size_t kMostDeadRings = 16;

// Beyond the newest two, forked children's rings stay within this.
constexpr uint64_t kMostForkedBytes = uint64_t{128} << 20;

constexpr uint64_t kMostLeftFree = uint64_t{1} << 30;

// Btrfs, ZFS and bcachefs need new room for each page that is written again, and raise SIGBUS if there is none.
constexpr std::array<uint32_t, 3> kCopyOnWrite = {0x9123683E, 0x2FC12FC1, 0xCA451A4E};

std::vector<fs::path> FilesEndingIn(const std::string& runtime_folder, const char* suffix) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(runtime_folder) / kFolder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().extension() == suffix) files.push_back(entry->path());
  }
  return files;
}

// Returns the bytes that it then takes.
uint64_t GiveBackFreeChunks(const fs::path& path) {
  const Locked file(path, O_RDWR | O_NOFOLLOW, LOCK_SH, 0);
  struct stat status{};
  uint32_t version = 0;
  if (!file || fstat(file.fd(), &status) != 0 ||
      pread(file.fd(), &version, sizeof version, offsetof(RingHeader, version)) <= 0 || version != RingHeader::kVersion)
    return 0;
  // Unless that has been done.
  for (off_t at = chunk::kBytes; at < status.st_size && status.st_blocks * 512 >= status.st_size; at += chunk::kBytes) {
    if (uint32_t committed = 1; pread(file.fd(), &committed, sizeof committed, at + 4) > 0 && committed == 0)
      fallocate(file.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, chunk::kBytes);
  }
  // It tells when the process ended.
  const std::array times = {status.st_atim, status.st_mtim};
  futimens(file.fd(), times.data());
  return fstat(file.fd(), &status) == 0 ? status.st_blocks * 512 : 0;
}

template <size_t kSize>
std::string TextOf(const std::array<char, kSize>& field) {
  return {field.data(), strnlen(field.data(), kSize)};
}

}  // namespace

RingOrigin OriginOf(const RingHeader& header) {
  return {TextOf(header.listen), TextOf(header.logdir), TextOf(header.run), TextOf(header.marker),
          header.is_forked != 0};
}

std::vector<DeadRing> ListDeadRings(const std::string& runtime_folder) {
  std::vector<DeadRing> dead;
  const auto header = std::make_unique<RingHeader>();
  for (const fs::path& path : FilesEndingIn(runtime_folder, kSuffix)) {
    const Locked file(path, O_RDONLY | O_NOFOLLOW, LOCK_SH, 0);
    struct stat status{};
    if (!file || fstat(file.fd(), &status) != 0) continue;
    // Writing through a mapping does not change a file's time.
    const bool is_known = pread(file.fd(), header.get(), sizeof(RingHeader), 0) == sizeof(RingHeader) &&
                          header->version == RingHeader::kVersion;
    dead.push_back({path, std::max(is_known ? header->state().now.unix_ns : 0, status.st_mtim.tv_sec * 1'000'000'000),
                    is_known ? OriginOf(*header) : RingOrigin()});
  }
  std::ranges::sort(dead, {}, &DeadRing::ended_unix_ns);
  return dead;
}

std::shared_ptr<void> ClaimRing(const fs::path& file) {
  // Whoever lists the rings has each for a moment.
  auto claim = std::make_shared<Locked>(file, O_RDONLY | O_NOFOLLOW, LOCK_EX, 100);
  struct stat status{};
  return *claim && fstat(claim->fd(), &status) == 0 && status.st_nlink > 0 ? claim : nullptr;
}

absl::StatusOr<std::unique_ptr<RingFile>> RingFile::Create(const std::string& runtime_folder, const std::string& key,
                                                           uint64_t bytes) {
  const fs::path folder = fs::path(runtime_folder) / kFolder;
  mkdir(folder.c_str(), 0700);
  if (struct statfs disk{};
      statfs(folder.c_str(), &disk) == 0 && std::ranges::count(kCopyOnWrite, static_cast<uint32_t>(disk.f_type)) > 0) {
    return absl::FailedPreconditionError(folder.native() + " is on a file system that cannot set room aside");
  }
  // A restarted container's process may have its predecessor's key.
  std::unique_ptr<RingFile> file(new RingFile(folder / absl::StrCat(key, "-", UnixNanos(), kDraftSuffix)));
  if (absl::Status status = file->Open(O_CREAT | O_EXCL); !status.ok()) return status;
  if (flock(file->fd(), LOCK_EX) != 0) return absl::ErrnoToStatus(errno, "cannot lock a file in " + folder.native());
  if (absl::Status status = file->Grow(bytes); !status.ok()) return status;
  void* const header = mmap(nullptr, chunk::kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd(), 0);
  if (header == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map a file in " + folder.native());
  // A child that had it mapped would keep it locked.
  madvise(header, chunk::kBytes, MADV_DONTFORK);
  file->header_ = static_cast<RingHeader*>(header);
  return file;
}

absl::Status RingFile::Open(int flags) {
  fd_ = open(path_.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
  struct stat status{};
  if (fd_ < 0 || lstat(path_.c_str(), &status) != 0)
    return absl::ErrnoToStatus(errno, "cannot open a file in " + path_.parent_path().native());
  identity_ = {status.st_dev, status.st_ino};
  return absl::OkStatus();
}

int RingFile::fd() const {
  struct stat status{};
  return fstat(fd_, &status) == 0 && identity_ == std::pair(status.st_dev, status.st_ino) ? fd_ : -2;
}

// Release: what was copied in before it is there after a crash.
void RingFile::SetBehind(bool is_behind) {
  std::atomic_ref(header_->is_behind).store(is_behind ? 1 : 0, std::memory_order_release);
}

void RingFile::Publish() {
  fs::path published = fs::path(path_).replace_extension(kSuffix);
  if (rename(path_.c_str(), published.c_str()) == 0) path_ = std::move(published);
}

RingFile::~RingFile() {
  unlink(path_.c_str());
  CloseDescriptor();
  if (header_ != nullptr) munmap(header_, chunk::kBytes);
}

void RingFile::CloseDescriptor() {
  if (fd() >= 0) close(fd_);
  fd_ = -1;
}

absl::Status RingFile::Grow(uint64_t bytes) {
  const auto cannot = [&](int error) {
    return absl::ErrnoToStatus(error, "cannot take room in " + path_.parent_path().native());
  };
  if (absl::Status status = fd_ < 0 ? Open(0) : absl::OkStatus(); !status.ok()) return status;
  const uint64_t more = chunk::kBytes + bytes - size_;
  if (more == 0) return absl::OkStatus();
  // Ranks start together, and each would find the same room free.
  const Locked turn(path_.parent_path(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW, LOCK_EX, 10'000);
  if (!turn) return cannot(EBUSY);
  if (struct statfs disk{}; fstatfs(fd(), &disk) == 0 && disk.f_blocks > 0) {
    const auto block = static_cast<uint64_t>(disk.f_bsize);
    if (disk.f_bavail * block < more + std::min(disk.f_blocks * block / 2, kMostLeftFree)) return cannot(ENOSPC);
  }
  if (fallocate(fd(), 0, static_cast<off_t>(size_), static_cast<off_t>(more)) != 0) return cannot(errno);
  size_ += more;
  return absl::OkStatus();
}

void RingFile::Begin(const Anchor& opened, SourceSet sources, std::string_view step_scope, const RingOrigin& origin) {
  origin.listen.copy(header_->listen.data(), header_->listen.size());
  origin.logdir.copy(header_->logdir.data(), header_->logdir.size());
  origin.run.copy(header_->run.data(), header_->run.size());
  origin.marker.copy(header_->marker.data(), header_->marker.size());
  header_->is_forked = origin.is_forked ? 1 : 0;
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
  // One with nothing in it may have only just been made, and be about to be locked.
  for (const fs::path& draft : FilesEndingIn(runtime_folder, kDraftSuffix)) {
    struct stat status{};
    if (lstat(draft.c_str(), &status) != 0 || (status.st_size == 0 && time(nullptr) - status.st_mtime < 60)) continue;
    if (const Locked file(draft, O_RDONLY | O_NOFOLLOW, LOCK_SH, 0); file) unlink(draft.c_str());
  }
  const std::vector<DeadRing> dead = ListDeadRings(runtime_folder);
  std::array<size_t, 2> counts{};  // Of others, and of forked children.
  uint64_t forked_bytes = 0;
  for (auto ring = dead.rbegin(); ring != dead.rend(); ++ring) {
    bool stays = ring->ended_unix_ns >= UnixNanos() - keep_ns;
    if (stays && !ring->origin.is_spool()) {
      const size_t count = ++counts[ring->origin.is_forked ? 1 : 0];
      const uint64_t bytes = GiveBackFreeChunks(ring->path);
      forked_bytes += ring->origin.is_forked ? bytes : 0;
      stays = count <= kMostDeadRings && (!ring->origin.is_forked || count <= 2 || forked_bytes <= kMostForkedBytes);
    }
    if (!stays) unlink(ring->path.c_str());
  }
}

}  // namespace fleetprof::agent
