// Writes an object so that it appears whole or not at all, in parts if it is large.
#ifndef FLEETPROF_CLIENT_STORE_S3_UPLOAD_H_
#define FLEETPROF_CLIENT_STORE_S3_UPLOAD_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/store/bucket.h"
#include "client/store/open_file.h"

namespace fleetprof::client {

// Without `replace`, these are ALREADY_EXISTS if another writer has the key. Errors do not name the key.
absl::Status PutText(Bucket& bucket, const std::string& key, std::string_view content, bool replace);
absl::Status PutFile(Bucket& bucket, const std::string& key, const OpenFile& file, bool replace);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_S3_UPLOAD_H_
