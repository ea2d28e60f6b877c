// What AWS's variables and its two files, ~/.aws/config and ~/.aws/credentials, say. A variable wins over a file.
#ifndef FLEETPROF_CLIENT_STORE_AWS_SETTINGS_H_
#define FLEETPROF_CLIENT_STORE_AWS_SETTINGS_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace fleetprof::client {

// An empty variable counts as unset. White space around a value, such as a secret's last newline, is dropped.
std::string AwsVariable(const char* name);

// The keys of the profile that AWS_PROFILE names, in lower case. One that is nested under "s3 =" is "s3.KEY".
struct AwsProfile {
  // Fails if AWS_PROFILE names none, or if a file is malformed. No error quotes a line.
  static absl::StatusOr<AwsProfile> Read();

  std::string Get(const std::string& key) const { return keys.contains(key) ? keys.at(key) : ""; }

  std::string name;
  std::map<std::string, std::string> keys;
};

struct AwsSettings {
  static absl::StatusOr<AwsSettings> Read();

  // A bucket's URL, with no slash at its end.
  std::string BucketUrl(std::string_view bucket, std::string_view bucket_region) const;
  std::string StsUrl() const;

  std::string region;
  std::string s3_endpoint;  // These two are empty for AWS itself.
  std::string sts_endpoint;
  std::string addressing_style;  // "path", "virtual", or anything else to let us choose.
  std::string ca_file;
  int max_attempts = 8;
};

// Whether a text can be part of a host's name, as a region is.
bool IsRegion(std::string_view text);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_AWS_SETTINGS_H_
