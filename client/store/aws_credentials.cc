#include "client/store/aws_credentials.h"

#include <sys/wait.h>

#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/store/xml.h"
#include "local/text_file.h"
#include "nlohmann/json.hpp"

namespace fleetprof::client {
namespace {

absl::Time ParseExpiry(const std::string& text) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ? time : absl::InfiniteFuture();
}

absl::StatusOr<AwsKeys> Whole(AwsKeys keys) {
  if (!keys.id.empty() && !keys.secret.empty()) return keys;
  return absl::InvalidArgumentError(
      absl::StrCat("there is no ", keys.id.empty() ? "access key id" : "secret access key", " in ", keys.origin));
}

// The command is the user's own, and is written for a shell. It may ask them to log in, so it has no deadline.
absl::StatusOr<AwsKeys> RunCredentialProcess(const AwsProfile& profile) {
  const std::string origin = absl::StrCat("the credential_process of the profile '", profile.name, "'");
  FILE* const pipe = popen(profile.Get("credential_process").c_str(), "re");  // NOLINT(bugprone-command-processor)
  if (pipe == nullptr) return absl::ErrnoToStatus(errno, "cannot run " + origin);
  std::string output(64 << 10, '\0');
  output.resize(fread(output.data(), 1, output.size(), pipe));
  if (const int ended = pclose(pipe); ended != 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(origin, " failed", WIFEXITED(ended) ? absl::StrCat(" with status ", WEXITSTATUS(ended)) : ""));
  }
  const nlohmann::json json = nlohmann::json::parse(output, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return absl::InvalidArgumentError(origin + " did not print a JSON object");
  const auto text = [&](const char* key) {
    return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
  };
  return Whole(
      {text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"), origin, ParseExpiry(text("Expiration"))});
}

}  // namespace

absl::StatusOr<AwsKeys> AwsCredentials::AssumeRole(const std::string& role, const std::string& token_file) {
  const absl::StatusOr<std::string> token = local::ReadTextFile(token_file);
  if (!token.ok()) return absl::FailedPreconditionError(token.status().message());
  const std::string session = AwsVariable("AWS_ROLE_SESSION_NAME");
  const std::string form = absl::StrCat("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=", UrlEscape(role),
                                        "&RoleSessionName=", session.empty() ? "fleetprof" : UrlEscape(session),
                                        "&WebIdentityToken=", UrlEscape(absl::StripAsciiWhitespace(*token)));
  const absl::StatusOr<HttpResponse> reply =
      http_.Send({.method = "POST",
                  .url = settings_.StsUrl() + "/",
                  .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                  .body = form,
                  .deadline = absl::Now() + absl::Seconds(30)});
  if (!reply.ok()) return reply.status();
  if (!reply->ok()) {
    return absl::Status(reply->status >= 500 ? absl::StatusCode::kUnavailable : absl::StatusCode::kUnauthenticated,
                        absl::StrCat("STS gave no keys for the role ", role, ": ", XmlText(reply->body, "Code"),
                                     " (HTTP ", reply->status, ")"));
  }
  return Whole({XmlText(reply->body, "AccessKeyId"), XmlText(reply->body, "SecretAccessKey"),
                XmlText(reply->body, "SessionToken"), "the role " + role,
                ParseExpiry(XmlText(reply->body, "Expiration"))});
}

absl::StatusOr<AwsKeys> AwsCredentials::Find() {
  AwsKeys keys = {AwsVariable("AWS_ACCESS_KEY_ID"), AwsVariable("AWS_SECRET_ACCESS_KEY"),
                  AwsVariable("AWS_SESSION_TOKEN"), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"};
  if (!keys.id.empty() || !keys.secret.empty()) return Whole(keys);
  if (const std::string file = AwsVariable("AWS_WEB_IDENTITY_TOKEN_FILE"); !file.empty()) {
    const std::string role = AwsVariable("AWS_ROLE_ARN");
    if (role.empty()) return absl::InvalidArgumentError("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
    return AssumeRole(role, file);
  }

  const absl::StatusOr<AwsProfile> profile = AwsProfile::Read();
  if (!profile.ok()) return profile.status();
  const std::string origin = absl::StrCat("the profile '", profile->name, "'");
  if (const std::string file = profile->Get("web_identity_token_file"); !file.empty()) {
    return AssumeRole(profile->Get("role_arn"), file);
  }
  for (const char* key : {"role_arn", "sso_session", "sso_start_url"}) {
    if (profile->Get(key).empty()) continue;
    return absl::UnimplementedError(absl::StrCat(origin, " uses ", key,
                                                 ", which fleetprof does not follow. Export its keys with `eval $(aws "
                                                 "configure export-credentials --format env)`"));
  }
  keys = {profile->Get("aws_access_key_id"), profile->Get("aws_secret_access_key"), profile->Get("aws_session_token"),
          origin};
  if (!keys.id.empty() || !keys.secret.empty()) return Whole(keys);
  if (!profile->Get("credential_process").empty()) return RunCredentialProcess(*profile);
  return AwsKeys();
}

absl::StatusOr<AwsKeys> AwsCredentials::Get() {
  const std::scoped_lock lock(mutex_);
  const absl::Time now = absl::Now();
  if (now < renew_at_) return keys_;
  absl::StatusOr<AwsKeys> found = Find();
  // Renewal begins early, so the old keys may serve through a passing fault. Not so those that a server has refused.
  if (!found.ok() && renew_at_ != absl::InfinitePast() && !keys_.id.empty() && now < keys_.expiry) {
    renew_at_ = std::min(now + absl::Seconds(30), keys_.expiry);
    return keys_;
  }
  if (!found.ok()) return found;
  keys_ = *found;
  // Keys that name no expiry may yet be replaced in their file.
  renew_at_ = now + (keys_.expiry == absl::InfiniteFuture() ? absl::Minutes(15) : (keys_.expiry - now) / 2);
  return found;
}

void AwsCredentials::Forget() {
  const std::scoped_lock lock(mutex_);
  renew_at_ = absl::InfinitePast();
}

}  // namespace fleetprof::client
