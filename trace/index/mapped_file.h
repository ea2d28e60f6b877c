// A whole file in memory that the kernel fills on demand and may take back.
#ifndef FLEETPROF_TRACE_INDEX_MAPPED_FILE_H_
#define FLEETPROF_TRACE_INDEX_MAPPED_FILE_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace fleetprof::trace::lod {

// The bytes stay valid while the pointer lives, even if the file is removed.
absl::StatusOr<std::shared_ptr<const std::string_view>> MapFile(const std::filesystem::path& path);

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_MAPPED_FILE_H_
