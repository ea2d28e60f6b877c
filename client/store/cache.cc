#include "client/store/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <map>
#include <random>

#include "absl/crc/crc32c.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/store/aws_settings.h"
#include "local/openssl.h"
#include "local/registry.h"
#include "local/values.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;

// Nothing outside a folder of this name is ever removed, whatever FLEETPROF_S3_CACHE names.
constexpr std::string_view kLayoutFolder = "fleetprof-s3-v1";
constexpr std::string_view kUseStamp = ".used";
constexpr std::chrono::hours kKeptAtLeast(1);

timespec StampOf(const StoreEntry& file) {
  constexpr int64_t kSecond = 1'000'000'000;
  return {file.modified_unix_ns / kSecond, static_cast<uint32_t>(absl::ComputeCrc32c(file.version)) % kSecond};
}

std::vector<std::string> PossibleRoots() {
  if (std::string chosen = AwsVariable("FLEETPROF_S3_CACHE"); !chosen.empty()) return {chosen};
  std::vector<std::string> roots;
  if (const std::string caches = AwsVariable("XDG_CACHE_HOME"); !caches.empty()) roots.push_back(caches);
  if (const std::string home = AwsVariable("HOME"); !home.empty()) roots.push_back(home + "/.cache");
  const std::string temporary = AwsVariable("TMPDIR");
  roots.push_back(absl::StrCat(temporary.empty() ? "/tmp" : temporary, "/fleetprof-cache-", geteuid()));
  return roots;
}

void RemoveFiles(const fs::path& folder, absl::FunctionRef<bool(const std::string&)> unwanted) {
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    if (unwanted(at->path().filename())) unlink(at->path().c_str());
  }
}

}  // namespace

absl::StatusOr<Cache> Cache::Open() {
  Cache cache;
  if (const std::string size = AwsVariable("FLEETPROF_S3_CACHE_SIZE"); !size.empty()) {
    const local::Parsed<uint64_t> parsed = local::ParseSize(size);
    if (!parsed) return absl::InvalidArgumentError(absl::StrCat("FLEETPROF_S3_CACHE_SIZE=", size, ": ", parsed.error));
    cache.most_bytes_ = parsed.value;
  }
  std::string problem;
  for (const std::string& root : PossibleRoots()) {
    cache.root_ = fs::path(root) / kLayoutFolder;
    // Traces are as private as an agent's socket, so they get a folder of the same kind.
    problem = local::PrepareRuntimeFolder(root);
    if (problem.empty()) problem = local::PrepareRuntimeFolder(cache.root_);
    if (problem.empty() && access(cache.root_.c_str(), W_OK) != 0) problem = "it may not be written";
    if (problem.empty()) return cache;
  }
  return absl::FailedPreconditionError(absl::StrCat("cannot keep downloads in ", cache.root_.native(), ": ", problem,
                                                    ". Set FLEETPROF_S3_CACHE to another folder"));
}

absl::StatusOr<fs::path> Cache::Use(std::string_view server, std::string_view bucket_and_folder) const {
  fs::path folder = root_ / absl::BytesToHexString(local::Sha256(server).substr(0, 8)) / bucket_and_folder;
  std::error_code error;
  fs::create_directories(folder, error);
  const int stamp = error ? -1 : open((folder / kUseStamp).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (stamp < 0) {
    return absl::ErrnoToStatus(error ? error.value() : errno, absl::StrCat("cannot write in ", folder.native()));
  }
  futimens(stamp, nullptr);
  close(stamp);
  return folder;
}

void Cache::MakeRoom(uint64_t bytes) const {
  std::map<fs::path, uint64_t> sizes;
  std::multimap<fs::file_time_type, fs::path> by_use;
  std::error_code error;
  for (fs::recursive_directory_iterator at(root_, error), end; !error && at != end; at.increment(error)) {
    std::error_code gone;
    const uint64_t size = at->file_size(gone);
    if (gone) continue;
    bytes += size;
    sizes[at->path().parent_path()] += size;
    if (at->path().filename() == kUseStamp) by_use.emplace(at->last_write_time(gone), at->path().parent_path());
  }
  for (const auto& [used, folder] : by_use) {
    if (bytes <= most_bytes_ || fs::file_time_type::clock::now() - used < kKeptAtLeast) break;
    RemoveFiles(folder, [](const std::string&) { return true; });
    rmdir(folder.c_str());
    bytes -= sizes[folder];
  }
}

bool Cache::Holds(const fs::path& folder, const StoreEntry& file) {
  struct stat copy{};
  const timespec stamp = StampOf(file);
  return stat((folder / file.name).c_str(), &copy) == 0 && std::cmp_equal(copy.st_size, file.bytes) &&
         copy.st_mtim.tv_sec == stamp.tv_sec && copy.st_mtim.tv_nsec == stamp.tv_nsec;
}

absl::Status Cache::Add(const fs::path& folder, const StoreEntry& file,
                        absl::FunctionRef<absl::Status(trace::DraftFile&)> download) {
  const fs::path path = folder / file.name;
  const fs::path hidden = folder / absl::StrCat(".", std::random_device()(), ".draft");
  const std::array<timespec, 2> times = {StampOf(file), StampOf(file)};
  trace::DraftFile draft;
  absl::Status status = draft.Open(path);
  if (status.ok()) status = download(draft);
  if (status.ok()) status = draft.Sync();
  if (status.ok()) status = draft.Publish(hidden);
  if (!status.ok()) return status;
  utimensat(AT_FDCWD, hidden.c_str(), times.data(), 0);  // Without its stamp, it is only downloaded again.
  if (rename(hidden.c_str(), path.c_str()) != 0) return absl::ErrnoToStatus(errno, "cannot write " + path.native());
  draft.Keep();
  return status;
}

void Cache::KeepOnly(const fs::path& folder, const std::vector<StoreEntry>& present) {
  RemoveFiles(folder, [&](const std::string& name) {
    return !name.starts_with('.') && !std::ranges::binary_search(present, name, {}, &StoreEntry::name);
  });
}

}  // namespace fleetprof::client
