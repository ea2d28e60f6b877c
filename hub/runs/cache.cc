#include "hub/runs/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "hub/hashing.h"

namespace fleetprof::hub {

namespace fs = std::filesystem;

Cache::Cache(const fs::path& folder, uint64_t max_bytes) : max_bytes_(max_bytes) {
  std::error_code ignored;
  folder_ = fs::absolute(folder, ignored);
}

absl::Status Cache::Prepare() const {
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  struct stat about{};
  if (!error && (stat(folder_.c_str(), &about) != 0 || access(folder_.c_str(), W_OK) != 0))
    error.assign(errno, std::generic_category());
  // Whoever owns the folder decides what the hub shows. A container's volume is root's.
  if (!error && (about.st_uid == geteuid() || about.st_uid == 0)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("cannot keep indexes in ", folder_.native(), ": ",
                                                    error ? error.message() : "it is another user's",
                                                    ". Choose a folder with --cache"));
}

fs::path Cache::PathOf(std::string_view key, std::string_view ending) const {
  return folder_ / absl::StrCat(key, ".hub", ending);
}

bool Cache::Use(const fs::path& file) { return utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0; }

void Cache::Trim() const {
  constexpr time_t kSparedSeconds = 3600;
  std::vector<std::tuple<time_t, uint64_t, fs::path>> files;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
    // The folder may have been given other things too.
    const std::string name = entry->path().filename();
    const bool is_ours =
        name.find_first_not_of("0123456789abcdef") == kNameDigits && name.substr(kNameDigits, 5) == ".hub.";
    struct stat about{};
    if (!is_ours || lstat(entry->path().c_str(), &about) != 0) continue;
    files.emplace_back(about.st_mtime, about.st_size, entry->path());
    total += static_cast<uint64_t>(about.st_size);
  }
  std::ranges::sort(files);
  for (const auto& [used, bytes, path] : files) {
    if (total <= max_bytes_ || used > std::time(nullptr) - kSparedSeconds) break;
    if (unlink(path.c_str()) == 0) total -= bytes;
  }
}

}  // namespace fleetprof::hub
