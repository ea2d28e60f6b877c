// A logdir in an S3 bucket, at AWS or on any server that speaks its protocol.
#ifndef FLEETPROF_CLIENT_STORE_S3_STORE_H_
#define FLEETPROF_CLIENT_STORE_S3_STORE_H_

#include <memory>
#include <string_view>

#include "client/store/store.h"

namespace fleetprof::client {

inline constexpr std::string_view kS3Scheme = "s3://";

// For "BUCKET" or "BUCKET/PREFIX".
absl::StatusOr<std::shared_ptr<Store>> MakeS3Store(std::string_view location);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_S3_STORE_H_
