#include "client/store/aws_settings.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "local/text_file.h"

namespace fleetprof::client {
namespace {

using Keys = std::map<std::string, std::string>;
using Sections = std::map<std::string, Keys>;

std::string FirstOf(std::initializer_list<std::string> texts) {
  const auto* found = std::ranges::find_if(texts, [](const std::string& text) { return !text.empty(); });
  return found != texts.end() ? *found : "";
}

// Without a comment at its end, and without the quotes that people put around it as they would in a shell.
std::string_view BareValue(std::string_view value) {
  for (const std::string_view mark : {" #", " ;", "\t#", "\t;"}) value = value.substr(0, value.find(mark));
  value = absl::StripAsciiWhitespace(value);
  const bool quoted = value.size() >= 2 && (value.front() == '"' || value.front() == '\'') &&
                      value.find(value.front(), 1) == value.size() - 1;
  return quoted ? value.substr(1, value.size() - 2) : value;
}

// "[ profile  a ]" is "profile a".
std::string SectionName(std::string_view line) {
  std::string name(line.substr(1, line.find(']') - 1));
  std::ranges::replace(name, '\t', ' ');
  std::erase(name, '"');
  absl::RemoveExtraAsciiWhitespace(&name);
  return name;
}

absl::StatusOr<Sections> ReadSections(const char* variable, std::string_view usual_name) {
  std::string path = FirstOf({AwsVariable(variable), absl::StrCat("~/.aws/", usual_name)});
  if (path.starts_with("~/")) path.replace(0, 1, AwsVariable("HOME"));
  const absl::StatusOr<std::string> text = local::ReadTextFile(path);
  // A container often runs as a user who cannot even look into its image's HOME.
  const bool is_optional = AwsVariable(variable).empty() && absl::IsPermissionDenied(text.status());
  if (absl::IsNotFound(text.status()) || is_optional) return Sections();
  if (!text.ok()) return text.status();

  Sections sections;
  Keys* section = nullptr;
  std::string outer;  // The last key, if it had no value: the lines that are indented further are nested in it.
  size_t outer_indent = 0;
  int number = 0;
  for (const std::string_view raw : absl::StrSplit(*text, '\n')) {
    ++number;
    const std::string_view line = absl::StripAsciiWhitespace(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[') && absl::StrContains(line, ']')) {
      section = &sections[SectionName(line)];
      outer.clear();
      continue;
    }
    const size_t equals = line.find_first_of("=:");
    if (section == nullptr || equals == std::string_view::npos) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ", line ", number, ": expected ", section == nullptr ? "a section such as [default]" : "KEY = VALUE"));
    }
    const std::string key = absl::AsciiStrToLower(absl::StripAsciiWhitespace(line.substr(0, equals)));
    const std::string_view given = line.substr(equals + 1);
    const std::string_view value = key == "credential_process" ? absl::StripAsciiWhitespace(given) : BareValue(given);
    const auto indent = static_cast<size_t>(line.data() - raw.data());
    if (!outer.empty() && indent > outer_indent) {
      (*section)[absl::StrCat(outer, ".", key)] = value;
      continue;
    }
    (*section)[key] = value;
    outer = value.empty() ? key : "";
    outer_indent = indent;
  }
  return sections;
}

absl::Status CheckEndpoint(std::string& url) {
  while (url.ends_with('/')) url.pop_back();
  if (url.empty() || url.starts_with("https://") || url.starts_with("http://")) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the endpoint '", url, "' (AWS_ENDPOINT_URL) must begin with https:// or http://"));
}

std::string AwsHost(std::string_view service, std::string_view region) {
  return absl::StrCat(service, ".", region, ".amazonaws.com", region.starts_with("cn-") ? ".cn" : "");
}

}  // namespace

std::string AwsVariable(const char* name) {
  const char* const value = std::getenv(name);
  return std::string(absl::StripAsciiWhitespace(value != nullptr ? value : ""));
}

bool IsRegion(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; });
}

absl::StatusOr<AwsProfile> AwsProfile::Read() {
  absl::StatusOr<Sections> config = ReadSections("AWS_CONFIG_FILE", "config");
  if (!config.ok()) return config.status();
  absl::StatusOr<Sections> credentials = ReadSections("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  if (!credentials.ok()) return credentials.status();

  AwsProfile profile{.name = FirstOf({AwsVariable("AWS_PROFILE"), AwsVariable("AWS_DEFAULT_PROFILE"), "default"})};
  bool found = profile.name == "default";
  // Of equal keys, the first stays.
  for (Sections* file : {&*credentials, &*config}) {
    for (const std::string& section : {"profile " + profile.name, profile.name}) {
      found |= file->contains(section);
      profile.keys.merge((*file)[section]);
    }
  }
  profile.keys.merge((*config)["services " + profile.Get("services")]);
  if (found) return profile;
  return absl::InvalidArgumentError(absl::StrCat("AWS_PROFILE names '", profile.name,
                                                 "', which is in neither AWS's config nor its credentials file"));
}

absl::StatusOr<AwsSettings> AwsSettings::Read() {
  const absl::StatusOr<AwsProfile> profile = AwsProfile::Read();
  if (!profile.ok()) return profile.status();
  const auto endpoint = [&](const char* variable, const std::string& key) {
    return FirstOf(
        {AwsVariable(variable), AwsVariable("AWS_ENDPOINT_URL"), profile->Get(key), profile->Get("endpoint_url")});
  };
  AwsSettings settings{.region = FirstOf({AwsVariable("AWS_REGION"), AwsVariable("AWS_DEFAULT_REGION"),
                                          profile->Get("region"), "us-east-1"}),
                       .s3_endpoint = endpoint("AWS_ENDPOINT_URL_S3", "s3.endpoint_url"),
                       .sts_endpoint = endpoint("AWS_ENDPOINT_URL_STS", "sts.endpoint_url"),
                       .addressing_style = profile->Get("s3.addressing_style"),
                       .ca_file = FirstOf({AwsVariable("AWS_CA_BUNDLE"), profile->Get("ca_bundle")})};
  if (!IsRegion(settings.region)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", settings.region, "' (AWS_REGION) is not a region, such as eu-west-1"));
  }
  const std::string attempts = FirstOf({AwsVariable("AWS_MAX_ATTEMPTS"), profile->Get("max_attempts")});
  if (!attempts.empty() && (!absl::SimpleAtoi(attempts, &settings.max_attempts) || settings.max_attempts < 1)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", attempts, "' (AWS_MAX_ATTEMPTS) is not a whole number above zero"));
  }
  absl::Status status = CheckEndpoint(settings.s3_endpoint);
  status.Update(CheckEndpoint(settings.sts_endpoint));
  if (!status.ok()) return status;
  return settings;
}

std::string AwsSettings::BucketUrl(std::string_view bucket, std::string_view bucket_region) const {
  std::string url = s3_endpoint.empty() ? "https://" + AwsHost("s3", bucket_region) : s3_endpoint;
  // AWS's certificates cover one more label of a name, and no name with a dot.
  const bool fits_host =
      std::ranges::all_of(bucket, [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-'; });
  if (addressing_style == "virtual" || (addressing_style != "path" && s3_endpoint.empty() && fits_host)) {
    return url.insert(url.find("://") + 3, absl::StrCat(bucket, "."));
  }
  return absl::StrCat(url, "/", bucket);
}

std::string AwsSettings::StsUrl() const {
  return sts_endpoint.empty() ? "https://" + AwsHost("sts", region) : sts_endpoint;
}

}  // namespace fleetprof::client
