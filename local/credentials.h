// Reads and checks the files that agents and clients prove themselves with.
//
// Nothing reaches gRPC unchecked, because it aborts the process over some bad keys, and OpenSSL would ask the
// application's terminal for a passphrase. Errors name the file and the cause, and never hold a secret. `may_wait` is
// as in text_file.h.
#ifndef FLEETPROF_LOCAL_CREDENTIALS_H_
#define FLEETPROF_LOCAL_CREDENTIALS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace fleetprof::local {

// PEM texts.
struct KeyPair {
  std::string chain;  // The holder's certificate, and then any intermediate ones.
  std::string key;

  bool operator==(const KeyPair&) const = default;
};

// The two may be one file.
absl::StatusOr<KeyPair> ReadKeyPair(const std::string& chain_file, const std::string& key_file, bool may_wait);

// Whether TLS can use the pair. That takes milliseconds, so it is apart from reading.
absl::Status CheckKeyPair(const KeyPair& pair, std::string_view chain_file, std::string_view key_file);

// The same two steps for one or more certificates to trust.
absl::StatusOr<std::string> ReadAuthorities(const std::string& file, bool may_wait);
absl::Status CheckAuthorities(std::string_view pem, std::string_view file);

// The names of the client whose chain this is, if it is valid now and leads to one of the authorities. They are its
// DNS, URI and e-mail names, or its common name if it has none of those.
absl::StatusOr<std::vector<std::string>> VerifyClient(std::string_view chain, std::string_view authorities);

// A file has one token on each line. Blank lines and those that begin with # are skipped. There must be a token.
absl::StatusOr<std::vector<std::string>> ReadTokens(const std::string& file, bool may_wait);

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_CREDENTIALS_H_
