// The spelling of paths in a store.
#ifndef FLEETPROF_CLIENT_STORE_PATHS_H_
#define FLEETPROF_CLIENT_STORE_PATHS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace fleetprof::client {

inline std::string JoinPath(std::string_view folder, std::string_view name) {
  return absl::StrCat(folder, folder.empty() || name.empty() ? "" : "/", name);
}

// For a path that must be below the logdir.
inline absl::Status CheckPath(std::string_view path) {
  for (const std::string_view name : absl::StrSplit(path, '/')) {
    if (name.empty() || name == "." || name == ".." || name.find('\0') != std::string_view::npos) {
      return absl::InvalidArgumentError(absl::StrCat("'", path, "' is not a path inside the logdir"));
    }
  }
  return absl::OkStatus();
}

// For one that may also be the logdir itself.
inline absl::Status CheckFolder(std::string_view path) { return path.empty() ? absl::OkStatus() : CheckPath(path); }

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_PATHS_H_
