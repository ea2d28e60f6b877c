// The options with which a command proves itself to agents. Each is also a FLEETPROF_CLIENT_* variable.
#ifndef FLEETPROF_CLI_CREDENTIAL_OPTIONS_H_
#define FLEETPROF_CLI_CREDENTIAL_OPTIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "client/credentials.h"

namespace fleetprof::cli {

std::vector<Option> CredentialOptionGroup();
std::vector<std::string> CredentialVariables();

// The options that were given, each after a space, to end a suggested command with.
std::string CredentialWords(const Arguments& arguments);

// An error is wrong usage.
absl::StatusOr<client::CredentialOptions> ReadCredentialOptions(const Arguments& arguments);

// Also makes every later call to an agent use them.
absl::Status UseCredentialOptions(const Arguments& arguments);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_CREDENTIAL_OPTIONS_H_
