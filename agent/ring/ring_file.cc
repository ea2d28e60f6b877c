#include "agent/ring/ring_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "absl/strings/str_cat.h"

namespace fleetprof::agent {
namespace {

namespace fs = std::filesystem;

constexpr char kFolder[] = "rings";
constexpr char kSuffix[] = ".ring";

// The ranks of a machine with eight cards, twice.
constexpr size_t kMostDeadRings = 16;

// By when each was last known to be alive.
std::multimap<int64_t, fs::path> DeadRings(const std::string& runtime_folder) {
  std::multimap<int64_t, fs::path> dead;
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
      dead.emplace(
          std::max(is_known ? header->states[header->current % 2].now.unix_ns : 0, file.st_mtim.tv_sec * 1'000'000'000),
          entry->path());
    }
    close(fd);
  }
  return dead;
}

}  // namespace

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
  if (fallocate(fd, 0, 0, static_cast<off_t>(chunk::kBytes + bytes)) != 0)
    return absl::ErrnoToStatus(errno, "cannot take room in " + folder.native());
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

void RingFile::Begin(const Anchor& opened, SourceSet sources, std::string_view step_scope) {
  header_->magic = RingHeader::kMagic;
  header_->version = RingHeader::kVersion;
  header_->sources = sources;
  header_->opened = opened;
  header_->step_scope_size = step_scope.copy(header_->step_scope.data(), header_->step_scope.size());
}

void RingFile::Update(const Anchor& now, uint64_t overwritten_ticks, uint64_t lost_ticks, std::string_view report) {
  const uint32_t next = 1 - header_->current % 2;
  RingHeader::State& state = header_->states[next];
  state.now = now;
  state.overwritten_ticks = overwritten_ticks;
  state.lost_ticks = lost_ticks;
  state.report_size = report.copy(state.report.data(), state.report.size());
  // Release: a process that is killed before this leaves the other state whole.
  std::atomic_ref(header_->current).store(next, std::memory_order_release);
}

std::vector<fs::path> ListDeadRings(const std::string& runtime_folder) {
  std::vector<fs::path> paths;
  for (const auto& [unix_ns, path] : DeadRings(runtime_folder)) paths.push_back(path);
  return paths;
}

void RemoveOldRings(const std::string& runtime_folder, int64_t keep_ns) {
  const std::multimap<int64_t, fs::path> dead = DeadRings(runtime_folder);
  for (size_t left = dead.size(); const auto& [unix_ns, path] : dead) {
    if (left-- > kMostDeadRings || unix_ns < UnixNanos() - keep_ns) unlink(path.c_str());
  }
}

}  // namespace fleetprof::agent
