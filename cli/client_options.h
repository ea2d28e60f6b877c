// The options that the commands which call agents have in common: their descriptions, and their meaning.
#ifndef FLEETPROF_CLI_CLIENT_OPTIONS_H_
#define FLEETPROF_CLI_CLIENT_OPTIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/command.h"
#include "client/capture.h"
#include "client/target.h"

namespace fleetprof::cli {

// A command's options: TARGET..., then `groups` in order, then the credentials, --timeout and --json.
std::vector<Option> ClientOptions(bool needs_target, const std::vector<std::vector<Option>>& groups = {});

// What to record.
std::vector<Option> SessionOptionGroup();

// Where and how to save it.
std::vector<Option> SaveOptionGroup();

// The forms of TARGET, for --help.
std::string TargetHelp();

struct ClientRequest {
  std::vector<client::Target> targets;
  absl::Duration timeout = absl::Seconds(30);
  client::SessionOptions session;
  client::SaveOptions save;  // Shows its progress on a terminal.
  std::string logdir;
  std::string credential_words;
  bool json = false;
};

// Reads whichever of these options were given, and puts the credentials in use. An error is wrong usage, and names the
// option.
absl::StatusOr<ClientRequest> ReadClientRequest(const Arguments& arguments);

// For commands that look for their targets again and again. A pipe can be read only once.
absl::Status CheckTargetsLast(const Arguments& arguments);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_CLIENT_OPTIONS_H_
