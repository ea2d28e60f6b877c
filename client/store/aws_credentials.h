// Finds the keys that sign requests to S3, and keeps them fresh. The first of these wins:
//
//   AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, with AWS_SESSION_TOKEN
//   AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE, which STS exchanges for keys, as in a Kubernetes service account
//   the profile's web identity, its keys, or its credential_process
//   none, for a bucket that is open to all
//
// No instance or container metadata service is ever asked. No error holds a secret. Thread-safe.
#ifndef FLEETPROF_CLIENT_STORE_AWS_CREDENTIALS_H_
#define FLEETPROF_CLIENT_STORE_AWS_CREDENTIALS_H_

#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/http/http.h"
#include "client/store/aws_settings.h"

namespace fleetprof::client {

struct AwsKeys {
  std::string id;  // Empty if there are none.
  std::string secret;
  std::string session_token;
  std::string origin;  // For messages.
  absl::Time expiry = absl::InfiniteFuture();
};

class AwsCredentials {
 public:
  // Both must outlive it.
  AwsCredentials(const AwsSettings& settings, HttpClient& http) : settings_(settings), http_(http) {}

  // UNAVAILABLE is worth another try.
  absl::StatusOr<AwsKeys> Get();

  // Makes the next Get look again, because a server has refused the keys.
  void Forget();

 private:
  absl::StatusOr<AwsKeys> Find();
  absl::StatusOr<AwsKeys> AssumeRole(const std::string& role, const std::string& token_file);

  const AwsSettings& settings_;
  HttpClient& http_;
  std::mutex mutex_;
  AwsKeys keys_;
  absl::Time renew_at_ = absl::InfinitePast();
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_AWS_CREDENTIALS_H_
