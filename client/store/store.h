// A logdir, in a folder or at s3://BUCKET/PREFIX.
//
//   absl::StatusOr<std::shared_ptr<Store>> store = OpenStore(logdir);
//   absl::StatusOr<std::vector<StoreEntry>> runs = (*store)->List(kRunsFolder);
//   absl::StatusOr<std::filesystem::path> on_disk = (*store)->Fetch(RunPath(runs->back().name) + "/a.xplane.pb");
//   absl::StatusOr<trace::RunFolder> run = CreateRun(*store);      // For a trace::TraceWriter.
//
// A path is relative to the logdir, with "/" between its names, and "" is the logdir itself. One with an empty name,
// "." or ".." is INVALID_ARGUMENT. Folders come into being as files are written. A file appears whole or not at all.
// Passing faults of a network are retried. Errors name the file and the cause. Thread-safe.
#ifndef FLEETPROF_CLIENT_STORE_STORE_H_
#define FLEETPROF_CLIENT_STORE_STORE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/run_store.h"

namespace fleetprof::client {

struct StoreEntry {
  std::string name;  // Relative to the folder that was listed.
  bool is_folder = false;
  uint64_t bytes = 0;
  int64_t modified_unix_ns = 0;  // 0 for a folder in S3.
  std::string version;           // Changes when the file does.
};

class Store {
 public:
  virtual ~Store() = default;

  // Where a path is, as the user would write it: "logs/plugins/profile/RUN", "s3://bucket/logs/plugins/profile/RUN".
  virtual std::string Location(std::string_view path) const = 0;

  // The files and folders in a folder, in order of name. A folder that does not exist is empty. Names that begin with a
  // dot are left out, because files are drafted under such names.
  virtual absl::StatusOr<std::vector<StoreEntry>> List(std::string_view folder) = 0;

  // The same for the files at every depth, with names such as "RUN/NAME.xplane.pb". S3 gives 1,000 for each request.
  virtual absl::StatusOr<std::vector<StoreEntry>> ListTree(std::string_view folder) = 0;

  // These two are NOT_FOUND unless there is such a file. Read gives fewer bytes where the file ends.
  virtual absl::StatusOr<StoreEntry> Stat(std::string_view path) = 0;
  virtual absl::StatusOr<std::string> Read(std::string_view path, uint64_t offset, uint64_t bytes) = 0;

  // These two never replace a file: they are ALREADY_EXISTS if there is one. Upload copies a local file of any size.
  virtual absl::Status Create(std::string_view path, std::string_view content) = 0;
  virtual absl::Status Upload(std::string_view path, const std::filesystem::path& file) = 0;

  // These two create or replace a file. Readers see the old content or the new.
  virtual absl::Status Replace(std::string_view path, std::string_view content) = 0;
  virtual absl::Status UploadOver(std::string_view path, const std::filesystem::path& file) = 0;

  // Remove a file, or a folder with all that is in it, which may not be the logdir. What is not there is no error.
  virtual absl::Status Delete(std::string_view path) = 0;
  virtual absl::Status DeleteTree(std::string_view folder) = 0;

  // A local path from which to read a file, or the `wanted` files directly in a folder. For S3 that is a copy in a
  // cache of bounded size, which stays for an hour after the call at least. Only what has changed is downloaded again.
  virtual absl::StatusOr<std::filesystem::path> Fetch(std::string_view path) = 0;
  using NameFilter = std::function<bool(std::string_view)>;
  virtual absl::StatusOr<std::filesystem::path> FetchSome(std::string_view folder, const NameFilter& wanted) = 0;

  // The logdir's folder, or an empty path if it is not on this machine.
  virtual std::filesystem::path folder() const = 0;
};

// Checks the spelling and the settings, and neither contacts nor creates anything.
absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view logdir);

// Whether a location is SCHEME://..., and so is not a path on this machine.
bool IsRemote(std::string_view location);

inline constexpr std::string_view kRunsFolder = "plugins/profile";
inline std::string RunPath(std::string_view run) { return std::string(kRunsFolder) + "/" + std::string(run); }

// RunFolder::Create, RunFolder::Join and trace::ReadRecords, for any logdir. For S3, the run's path() is its location,
// which only messages can use: reach its other files through the store, at RunPath(run.path().filename()).
absl::StatusOr<trace::RunFolder> CreateRun(const std::shared_ptr<Store>& store);
absl::StatusOr<trace::RunFolder> CreateRun(std::string_view logdir);
absl::StatusOr<trace::RunFolder> JoinRun(const std::shared_ptr<Store>& store, std::string_view run);
absl::StatusOr<std::vector<trace::TargetRecord>> ReadRecords(Store& store, std::string_view run);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_STORE_H_
