// The local copies of a bucket's files, laid out as they are in the bucket.
//
// A copy's time of change encodes the version that it is of, so one rename publishes both, and processes share the
// cache with no lock. Folders that were used least recently go first when it is full. Thread-safe.
#ifndef FLEETPROF_CLIENT_STORE_CACHE_H_
#define FLEETPROF_CLIENT_STORE_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/store/store.h"
#include "trace/draft_file.h"

namespace fleetprof::client {

class Cache {
 public:
  // Reads FLEETPROF_S3_CACHE and FLEETPROF_S3_CACHE_SIZE, and creates the cache's folder.
  static absl::StatusOr<Cache> Open();

  // Creates the copy of a folder, and notes that it is in use. `server` tells apart buckets of one name.
  absl::StatusOr<std::filesystem::path> Use(std::string_view server, std::string_view bucket_and_folder) const;

  // Removes folders that nobody has used for an hour, until `bytes` more would fit.
  void MakeRoom(uint64_t bytes) const;

  static bool Holds(const std::filesystem::path& folder, const StoreEntry& file);
  static absl::Status Add(const std::filesystem::path& folder, const StoreEntry& file,
                          absl::FunctionRef<absl::Status(trace::DraftFile&)> download);

  // Removes the copies of files that are no longer there. `present` is in order of name.
  static void KeepOnly(const std::filesystem::path& folder, const std::vector<StoreEntry>& present);

 private:
  std::filesystem::path root_;
  uint64_t most_bytes_ = uint64_t{10} << 30;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_CACHE_H_
