// trace/read/locate.h, for a location that may be in S3. The files that it finds there are downloaded, and RunFiles
// then has the location as its `path`, and the local copies as its traces.
#ifndef FLEETPROF_CLIENT_STORE_LOCATE_H_
#define FLEETPROF_CLIENT_STORE_LOCATE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/store/store.h"
#include "trace/read/locate.h"

namespace fleetprof::client {

absl::StatusOr<std::vector<trace::RunFiles>> FetchRuns(std::string_view location);
absl::StatusOr<trace::RunFiles> FetchNewestRun(std::string_view location);

// A remote file's location, as the store of its folder and its name there. The name is empty for a whole bucket.
struct RemoteFile {
  static absl::StatusOr<RemoteFile> Open(std::string_view location);

  std::shared_ptr<Store> folder;
  std::string name;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_LOCATE_H_
