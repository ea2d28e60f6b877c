#include "cli/credential_options.h"

#include "absl/log/globals.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/output.h"
#include "local/settings.h"

namespace fleetprof::cli {
namespace {

std::string VariableOf(std::string_view option) {
  return "FLEETPROF_CLIENT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(option.substr(2), {{"-", "_"}}));
}

}  // namespace

std::vector<Option> CredentialOptionGroup() {
  return {
      {"--tls", "", "Reach agents over TLS, trusting the system's authorities"},
      {"--tls-ca", "FILE", "Reach agents over TLS, trusting the authorities in this file"},
      {"--tls-server-name", "NAME", "What agents' certificates must name (default: the target's host)"},
      {"--tls-cert", "FILE", "Your certificate, for agents that require one"},
      {"--tls-key", "FILE", "Its key (default: in the certificate's file)"},
      {"--token-file", "FILE", "Your token, for agents that require one"},
      {"--insecure", "", "Use no TLS whatever the variables say, and send the token even beyond loopback"},
  };
}

std::vector<std::string> CredentialVariables() {
  std::vector<std::string> variables;
  for (const Option& option : CredentialOptionGroup()) variables.push_back(VariableOf(option.name));
  return variables;
}

std::string CredentialWords(const Arguments& arguments) {
  std::string words;
  for (const Option& option : CredentialOptionGroup()) {
    if (!arguments.Has(option.name)) continue;
    absl::StrAppend(&words, " ", option.name, option.value.empty() ? "" : " " + ShellWord(arguments.Get(option.name)));
  }
  return words;
}

absl::StatusOr<client::CredentialOptions> ReadCredentialOptions(const Arguments& arguments) {
  absl::Status status;
  const auto text = [&](std::string_view option) -> std::string {
    if (arguments.Has(option)) {
      // An unset shell variable must not turn a check off.
      if (arguments.Get(option).empty())
        status = absl::InvalidArgumentError(absl::StrCat(option, " must not be empty"));
      return arguments.Get(option);
    }
    const char* const value = local::GetVariable(VariableOf(option).c_str());
    return value == nullptr || (arguments.Has("--insecure") && option.starts_with("--tls")) ? "" : value;
  };
  const auto is_on = [&](std::string_view option) {
    const std::string value = arguments.Has(option) ? "1" : text(option);
    const local::Parsed<bool> parsed = local::ParseSwitch(value.empty() ? "0" : value);
    if (!parsed) status = absl::InvalidArgumentError(absl::StrCat(VariableOf(option), " is ", parsed.error));
    return parsed.value;
  };
  client::CredentialOptions options = {.tls = is_on("--tls"),
                                       .ca_file = text("--tls-ca"),
                                       .cert_file = text("--tls-cert"),
                                       .key_file = text("--tls-key"),
                                       .server_name = text("--tls-server-name"),
                                       .token_file = text("--token-file"),
                                       .insecure = is_on("--insecure")};
  if (arguments.Has("--insecure") && options.UsesTls())
    return absl::InvalidArgumentError("give --insecure or TLS, not both");
  if (!status.ok()) return status;
  return options;
}

absl::Status UseCredentialOptions(const Arguments& arguments) {
  const absl::StatusOr<client::CredentialOptions> options = ReadCredentialOptions(arguments);
  if (!options.ok()) return options.status();
  // gRPC logs each failed handshake, of which the result tells in plain words.
  if (options->UsesTls()) absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  return client::UseCredentials(*options);
}

}  // namespace fleetprof::cli
