// Issues certificates for trying out TLS. Keys are ECDSA P-256.
#ifndef FLEETPROF_CLI_AUTHORITY_H_
#define FLEETPROF_CLI_AUTHORITY_H_

#include <openssl/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "local/credentials.h"

namespace fleetprof::cli {

enum class Role : uint8_t { kAuthority, kAgent, kClient };

// Each name is a host's name, an IP address or a URI. An authority signs for itself, and has no `issuer`. An agent's
// certificate is no good as a client's, so whoever takes over one process cannot call the others.
absl::StatusOr<local::KeyPair> Issue(Role role, const std::vector<std::string>& names, int days,
                                     const local::KeyPair* issuer);

// The names that a certificate has, or the first one in some PEM.
std::vector<std::string> NamesOf(X509* certificate);
std::vector<std::string> NamesOf(const std::string& chain);

// 256 random bits in hexadecimal.
absl::StatusOr<std::string> NewToken();

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_AUTHORITY_H_
