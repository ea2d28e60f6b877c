#include "service/gate.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "local/credentials.h"
#include "local/openssl.h"

namespace fleetprof::service {
namespace {

constexpr size_t kMostComplaints = 16;

// Hashes have one length, so the time tells nothing of a token's either.
bool IsHashOf(const std::string& hash, const std::string& token) {
  const std::string expected = local::Sha256(token);
  return !hash.empty() && hash.size() == expected.size() &&
         CRYPTO_memcmp(hash.data(), expected.data(), hash.size()) == 0;
}

}  // namespace

absl::Status Gate::Admit(const Caller& caller) {
  if (caller.from_loopback && access_.trust_loopback) return absl::OkStatus();
  if (!access_.tls_cert.empty() && !caller.encrypted) {
    return absl::UnauthenticatedError(
        "this process requires TLS, which the one that owns its port did not use. Give them the same settings");
  }
  absl::Status status = access_.tls_ca.empty() ? absl::OkStatus() : CheckCertificate(caller);
  if (status.ok() && !access_.token_file.empty()) status = CheckToken(caller);
  return status;
}

absl::Status Gate::CheckCertificate(const Caller& caller) {
  const absl::StatusOr<std::string> authorities = local::ReadAuthorities(access_.tls_ca, /*may_wait=*/false);
  if (!authorities.ok()) return Misconfigured(authorities.status());
  const absl::StatusOr<std::vector<std::string>> names = local::VerifyClient(caller.chain, *authorities);
  if (!names.ok()) {
    if (absl::Status sound = local::CheckAuthorities(*authorities, access_.tls_ca); !sound.ok())
      return Misconfigured(sound);
    return absl::UnauthenticatedError(absl::StrCat(
        "the agent requires a client certificate that it trusts: ", names.status().message(), ". Check --tls-cert"));
  }
  if (access_.tls_clients.empty() || std::ranges::find_first_of(*names, access_.tls_clients) != names->end()) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError("no name in the client's certificate is in the agent's FLEETPROF_TLS_CLIENTS");
}

absl::Status Gate::CheckToken(const Caller& caller) {
  if (caller.token_hash.empty())
    return absl::UnauthenticatedError("the agent requires a token. Give it with --token-file");
  const absl::StatusOr<std::vector<std::string>> tokens = local::ReadTokens(access_.token_file, /*may_wait=*/false);
  if (!tokens.ok()) return Misconfigured(tokens.status());
  bool known = false;
  for (const std::string& token : *tokens) known |= IsHashOf(caller.token_hash, token);
  return known ? absl::OkStatus() : absl::UnauthenticatedError("the agent refused the token. Check --token-file");
}

absl::Status Gate::Misconfigured(const absl::Status& problem) {
  Complain(problem, "Calls on the TCP port are refused until that is mended");
  return absl::UnauthenticatedError("the agent cannot read whom to let in. Its stderr says why");
}

void Gate::Complain(const absl::Status& problem, std::string_view consequence) {
  const std::string line = absl::StrCat(problem.message(), ". ", consequence, ".");
  if (const std::scoped_lock lock(mutex_); complaints_.size() >= kMostComplaints || !complaints_.insert(line).second)
    return;
  if (warn_) warn_(line);
}

}  // namespace fleetprof::service
