// Makes signed requests of one S3 bucket, and repeats those that meet a passing fault. Thread-safe.
#ifndef FLEETPROF_CLIENT_STORE_BUCKET_H_
#define FLEETPROF_CLIENT_STORE_BUCKET_H_

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/http/http.h"
#include "client/store/aws_credentials.h"
#include "client/store/aws_settings.h"

namespace fleetprof::client {

struct S3Request {
  std::string method = "GET";
  std::string key;
  std::string query;  // Escaped.
  HttpHeaders headers;
  std::string_view body;

  // Completes the request anew for each attempt, with a streamed body or a sink.
  std::function<void(HttpRequest&)> prepare;
  std::string body_sha256;  // In hexadecimal. A streamed body needs it.

  // A count that grows as a download advances. An attempt that advanced does not count as a failure.
  const uint64_t* progress = nullptr;
};

class Bucket {
 public:
  Bucket(AwsSettings settings, std::string name);

  const std::string& name() const { return name_; }

  // Only a response that tells of success is one. The errors that callers tell apart are NOT_FOUND for a key,
  // ALREADY_EXISTS for a condition that failed, OUT_OF_RANGE, and UNIMPLEMENTED. They do not name the key.
  absl::StatusOr<HttpResponse> Send(const S3Request& request);

 private:
  absl::StatusOr<HttpResponse> Attempt(const S3Request& request, const AwsKeys& keys);
  bool FollowRegion(const HttpResponse& response);

  const AwsSettings settings_;
  const std::string name_;
  HttpClient http_;
  AwsCredentials credentials_;
  std::mutex mutex_;
  std::string region_;  // The bucket's, once a server has named it.
};

// Does tasks 0 to `count` - 1 on a few threads, and begins no more once one has failed. Returns the first error.
absl::Status InParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> task);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_BUCKET_H_
