// Compares what a server shows in its TLS handshake with what this client is set up to accept and to offer.
#ifndef FLEETPROF_CLI_DOCTOR_CERTIFICATE_H_
#define FLEETPROF_CLI_DOCTOR_CERTIFICATE_H_

#include <string>
#include <vector>

#include "client/credentials.h"

namespace fleetprof::cli {

// Each mismatch, with its fix. `connection` is a new socket with time limits. The server is not trusted, and is sent
// neither a certificate nor a token.
std::vector<std::string> ExplainHandshake(int connection, const std::string& host,
                                          const client::CredentialOptions& credentials);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DOCTOR_CERTIFICATE_H_
