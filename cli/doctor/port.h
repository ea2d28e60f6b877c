// Finds out why an address did not answer, by trying each layer in turn: the name, TCP, and then TLS.
#ifndef FLEETPROF_CLI_DOCTOR_PORT_H_
#define FLEETPROF_CLI_DOCTOR_PORT_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/credentials.h"

namespace fleetprof::cli {

// Each cause that it finds, with its fix. It connects to nothing but that address.
std::vector<std::string> ExplainAddress(const std::string& host, int port, const client::CredentialOptions& credentials,
                                        absl::Duration timeout);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DOCTOR_PORT_H_
