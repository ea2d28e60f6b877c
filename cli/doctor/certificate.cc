#include "cli/doctor/certificate.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "cli/authority.h"
#include "local/credentials.h"
#include "local/openssl.h"

namespace fleetprof::cli {
namespace {

using absl::StrCat;
using local::Owned;

std::string Spell(const X509_NAME* name) {
  std::array<char, 256> text{};
  X509_NAME_oneline(name, text.data(), text.size());
  return StrCat("'", text[0] == '/' ? &text[1] : text.data(), "'");
}

std::string Spell(const ASN1_TIME* time) {
  tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", absl::FromTM(parts, absl::UTCTimeZone()), absl::UTCTimeZone());
}

// "" while it is valid.
std::string ExplainDates(const X509* certificate, std::string_view whose) {
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0) {
    return StrCat(whose, " certificate expired on ", Spell(X509_get0_notAfter(certificate)),
                  ". Replace its file. An agent needs no restart for that.");
  }
  if (X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0) {
    return StrCat(whose, " certificate is not valid before ", Spell(X509_get0_notBefore(certificate)),
                  ". Check the clocks of this machine and of the one that issued it.");
  }
  return "";
}

std::string ExplainName(X509* certificate, const std::string& expected) {
  if (X509_check_host(certificate, expected.data(), expected.size(), 0, nullptr) == 1 ||
      X509_check_ip_asc(certificate, expected.c_str(), 0) == 1) {
    return "";
  }
  std::vector<std::string> names = NamesOf(certificate);
  std::erase_if(names, [](const std::string& name) { return name.find("://") != std::string::npos; });
  if (names.empty()) return StrCat("the agent's certificate names no host. Issue one for ", expected, ".");
  return StrCat("the agent's certificate is for ", absl::StrJoin(names, ", "), ", and not for ", expected,
                ". Give --tls-server-name ", names[0], ", or issue one for ", expected, ".");
}

// The server has asked for a certificate. Which authorities it trusts, it may keep to itself.
std::string ExplainOwnCertificate(const client::CredentialOptions& credentials) {
  if (credentials.cert_file.empty()) return "the agent asks for a client's certificate. Give yours with --tls-cert.";
  const Owned<BIO, BIO_free> file(BIO_new_file(credentials.cert_file.c_str(), "r"));
  const Owned<X509, X509_free> own(file != nullptr ? PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr)
                                                   : nullptr);
  if (own == nullptr) return "";
  if (std::string dates = ExplainDates(own.get(), "your"); !dates.empty()) return dates;
  const std::string& key_file = credentials.key_file.empty() ? credentials.cert_file : credentials.key_file;
  const absl::StatusOr<local::KeyPair> pair = local::ReadKeyPair(credentials.cert_file, key_file, /*may_wait=*/false);
  const absl::StatusOr<std::string> authorities = local::ReadAuthorities(credentials.ca_file, /*may_wait=*/false);
  if (!pair.ok() || !authorities.ok() || local::VerifyClient(pair->chain, *authorities).ok()) return "";
  return StrCat("your certificate, issued by ", Spell(X509_get_issuer_name(own.get())),
                ", is not a client's certificate from an authority in ", credentials.ca_file,
                ". Unless the agent's own --tls-ca has other authorities, it refuses it. Give another --tls-cert.");
}

}  // namespace

std::vector<std::string> ExplainHandshake(int connection, const std::string& host,
                                          const client::CredentialOptions& credentials) {
  local::InitOpenSsl();
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  if (context == nullptr) return {};
  if (!credentials.ca_file.empty()) SSL_CTX_load_verify_file(context.get(), credentials.ca_file.c_str());
  const Owned<SSL, SSL_free> session(SSL_new(context.get()));
  if (session == nullptr) return {};
  // The dates are judged apart, so that they hide no other fault.
  X509_VERIFY_PARAM_set_flags(SSL_get0_param(session.get()), X509_V_FLAG_NO_CHECK_TIME);
  bool wants_certificate = false;
  SSL_set_cert_cb(
      session.get(),
      [](SSL*, void* asked) {
        *static_cast<bool*>(asked) = true;
        return 1;
      },
      &wants_certificate);
  constexpr std::array<unsigned char, 3> kHttp2 = {2, 'h', '2'};
  SSL_set_alpn_protos(session.get(), kHttp2.data(), kHttp2.size());
  SSL_set_fd(session.get(), connection);
  const absl::Cleanup restore = [before = std::signal(SIGPIPE, SIG_IGN)] { std::signal(SIGPIPE, before); };
  SSL_connect(session.get());

  STACK_OF(X509)* const chain = SSL_get_peer_cert_chain(session.get());
  if (sk_X509_num(chain) < 1) return {};
  X509* const certificate = sk_X509_value(chain, 0);
  const std::string issuer = Spell(X509_get_issuer_name(certificate));
  std::vector<std::string> causes;
  if (!credentials.UsesTls()) {
    causes.push_back(
        StrCat("the agent requires TLS. Give --tls-ca with the certificate of its authority, ", issuer, "."));
  } else if (const long result = SSL_get_verify_result(session.get());
             result != X509_V_OK && !credentials.ca_file.empty()) {
    causes.push_back(
        StrCat("the agent's certificate is from ", issuer, ", and no authority in ", credentials.ca_file,
               " vouches for it (", X509_verify_cert_error_string(result),
               "). Give --tls-ca the ca.pem that was made with it: each `fleetprof certs` makes another."));
  }
  causes.push_back(ExplainDates(certificate, "the agent's"));
  causes.push_back(ExplainName(certificate, credentials.server_name.empty() ? host : credentials.server_name));
  if (wants_certificate) causes.push_back(ExplainOwnCertificate(credentials));
  std::erase(causes, "");
  return causes;
}

}  // namespace fleetprof::cli
