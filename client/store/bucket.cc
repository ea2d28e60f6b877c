#include "client/store/bucket.h"

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/store/xml.h"

namespace fleetprof::client {
namespace {

using Code = absl::StatusCode;

constexpr size_t kParallelRequests = 6;
constexpr absl::Duration kFirstPause = absl::Milliseconds(100);
constexpr absl::Duration kLongestPause = absl::Seconds(5);

// A server that says nothing takes long to fail, so it gets fewer attempts.
constexpr int kMostTimeouts = 3;

Code CodeOf(int http_status, std::string_view name) {
  if (name == "NoSuchBucket") return Code::kFailedPrecondition;
  if (name == "NoSuchUpload") return Code::kAborted;
  if (name == "PreconditionFailed" || http_status == 412) return Code::kAlreadyExists;
  if (name == "ExpiredToken" || name == "InvalidToken" || name == "TokenRefreshRequired")
    return Code::kPermissionDenied;
  // The last three mean that the body was damaged on its way.
  for (const std::string_view passing :
       {"RequestTimeout", "SlowDown", "InternalError", "ConditionalRequestConflict", "OperationAborted",
        "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch"}) {
    if (name == passing) return Code::kUnavailable;
  }
  if (http_status == 401 || http_status == 403) return Code::kPermissionDenied;
  if (http_status == 404) return Code::kNotFound;
  if (http_status == 416) return Code::kOutOfRange;
  if (http_status == 501) return Code::kUnimplemented;
  return http_status >= 500 || http_status == 408 || http_status == 429 ? Code::kUnavailable
                                                                        : Code::kFailedPrecondition;
}

absl::Status Refusal(const HttpResponse& response, const AwsKeys& keys) {
  const std::string name = XmlText(response.body, "Code").substr(0, 64);
  const std::string words = XmlText(response.body, "Message").substr(0, 300);
  const Code code = CodeOf(response.status, name);
  std::string message = absl::StrCat(words.empty() ? "the server refused" : absl::StripSuffix(words, "."), " (", name,
                                     name.empty() ? "" : ", ", "HTTP ", response.status, ")");
  if (code == Code::kNotFound) message = "there is no such file";
  if (code == Code::kAlreadyExists) message = "it exists";
  if (code == Code::kPermissionDenied) {
    message += keys.id.empty() ? ". No AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                                 "AWS_PROFILE. Metadata services are never asked"
                               : ". The keys are from " + keys.origin;
  }
  return {code, message};
}

// Completing an upload takes long, so S3 sends its status first and may then tell of a failure in the body.
bool IsSuccess(const S3Request& request, const HttpResponse& response) {
  return response.ok() && (request.method != "POST" || XmlElements(response.body, "Error").empty());
}

void Pause(int failures) {
  thread_local std::minstd_rand random(std::random_device{}());
  const absl::Duration longest = std::min(kFirstPause * (1 << std::min(failures - 1, 16)), kLongestPause);
  absl::SleepFor(longest * std::uniform_real_distribution(0.5, 1.0)(random));
}

}  // namespace

Bucket::Bucket(AwsSettings settings, std::string name)
    : settings_(std::move(settings)),
      name_(std::move(name)),
      http_({.ca = {.file = settings_.ca_file}}),
      credentials_(settings_, http_),
      region_(settings_.region) {}

absl::StatusOr<HttpResponse> Bucket::Attempt(const S3Request& request, const AwsKeys& keys) {
  std::unique_lock lock(mutex_);
  const std::string region = region_;
  lock.unlock();
  HttpRequest http{.method = request.method,
                   .url = absl::StrCat(settings_.BucketUrl(name_, region), "/", UrlEscape(request.key, "/"),
                                       request.query.empty() ? "" : "?", request.query),
                   .headers = request.headers,
                   .body = request.body};
  if (!keys.id.empty()) http.signer = {region, "s3", keys.id, keys.secret};
  if (!keys.session_token.empty()) http.headers.emplace_back("x-amz-security-token", keys.session_token);
  if (!request.body_sha256.empty()) http.headers.emplace_back("x-amz-content-sha256", request.body_sha256);
  if (request.prepare) request.prepare(http);
  return http_.Send(http);
}

bool Bucket::FollowRegion(const HttpResponse& response) {
  std::string region(response.Header("x-amz-bucket-region"));
  if (region.empty()) region = XmlText(response.body, "Region");
  if ((response.status / 100 != 3 && response.status != 400) || !IsRegion(region)) return false;
  const std::scoped_lock lock(mutex_);
  region_ = region;
  return true;
}

absl::StatusOr<HttpResponse> Bucket::Send(const S3Request& request) {
  bool has_moved = false;
  bool has_renewed = false;
  int failures = 0;
  int timeouts = 0;
  while (true) {
    const uint64_t before = request.progress != nullptr ? *request.progress : 0;
    const absl::StatusOr<AwsKeys> keys = credentials_.Get();
    absl::StatusOr<HttpResponse> response = keys.ok() ? Attempt(request, *keys) : keys.status();
    if (response.ok() && IsSuccess(request, *response)) return response;
    if (response.ok() && !has_moved && FollowRegion(*response)) {
      has_moved = true;
      continue;
    }
    absl::Status status = response.ok() ? Refusal(*response, *keys) : response.status();
    // Temporary keys may have been revoked, or replaced in their file.
    if (response.ok() && absl::IsPermissionDenied(status) && request.method != "HEAD" &&
        !std::exchange(has_renewed, true)) {
      credentials_.Forget();
      continue;
    }
    if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status)) return status;
    if (request.progress != nullptr && *request.progress > before) {
      failures = timeouts = 0;
      continue;
    }
    if (absl::IsDeadlineExceeded(status)) ++timeouts;
    if (++failures >= settings_.max_attempts || timeouts >= kMostTimeouts) {
      return absl::UnavailableError(
          absl::StrCat(status.message(), failures > 1 ? absl::StrCat(", after ", failures, " attempts") : ""));
    }
    Pause(failures);
  }
}

absl::Status InParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> task) {
  std::mutex mutex;
  absl::Status first_error;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = 0; (index = next++) < count;) {
      const absl::Status status = task(index);
      if (status.ok()) continue;
      next = count;
      const std::scoped_lock lock(mutex);
      first_error.Update(status);
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() + 1 < std::min(count, kParallelRequests)) threads.emplace_back(work);
  work();
  threads.clear();
  return first_error;
}

}  // namespace fleetprof::client
