#include "local/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "local/openssl.h"
#include "local/text_file.h"

namespace fleetprof::local {
namespace {

using Certificate = Owned<X509, X509_free>;

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 4096;

// gRPC takes an error that is left on a thread for that of its own next call.
struct ClearErrors {
  ClearErrors() { InitOpenSsl(); }
  ~ClearErrors() { ERR_clear_error(); }
};

int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

Owned<BIO, BIO_free_all> Reader(std::string_view text) {
  return Owned<BIO, BIO_free_all>(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

// Empty if any of them is damaged.
std::vector<Certificate> ParseCertificates(std::string_view pem) {
  const auto reader = Reader(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, NoPassphrase, nullptr)) certificates.emplace_back(next);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) certificates.clear();
  return certificates;
}

absl::Status NoCertificate(std::string_view file) {
  return absl::InvalidArgumentError(absl::StrCat(file, " holds no certificate in PEM form, or a damaged one"));
}

// Somebody may have given the secret itself in place of its file's name, so a name that leads nowhere is not repeated.
absl::StatusOr<std::string> ReadSecret(const std::string& file, std::string_view kind, bool may_wait) {
  absl::StatusOr<std::string> text = ReadTextFile(file, may_wait);
  if (text.ok() || absl::IsPermissionDenied(text.status())) return text;
  const std::string_view message = text.status().message();
  return absl::Status(text.status().code(),
                      absl::StrCat("cannot read the ", kind, " file", message.substr(message.rfind(':'))));
}

// Text that was pasted from YAML is indented, which OpenSSL does not accept.
std::string Unindented(std::string_view text) {
  std::string lines;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    absl::StrAppend(&lines, absl::StripAsciiWhitespace(line), "\n");
  }
  return lines;
}

std::string Text(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)), static_cast<size_t>(ASN1_STRING_length(text))};
}

std::vector<std::string> NamesOf(const X509& certificate) {
  std::vector<std::string> names;
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> all(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    int type = 0;
    const void* const value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all.get(), i), &type);
    if (type == GEN_DNS || type == GEN_URI || type == GEN_EMAIL)
      names.push_back(Text(static_cast<const ASN1_STRING*>(value)));
  }
  const X509_NAME* const subject = X509_get_subject_name(&certificate);
  if (const int common = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); names.empty() && common >= 0) {
    names.push_back(Text(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, common))));
  }
  return names;
}

void FreeList(STACK_OF(X509) * list) { sk_X509_free(list); }

}  // namespace

absl::StatusOr<KeyPair> ReadKeyPair(const std::string& chain_file, const std::string& key_file, bool may_wait) {
  const absl::StatusOr<std::string> chain = ReadSecret(chain_file, "certificate", may_wait);
  if (!chain.ok()) return chain.status();
  const absl::StatusOr<std::string> key = key_file == chain_file ? chain : ReadSecret(key_file, "key", may_wait);
  if (!key.ok()) return key.status();
  return KeyPair{Unindented(*chain), Unindented(*key)};
}

absl::StatusOr<std::string> ReadAuthorities(const std::string& file, bool may_wait) {
  const absl::StatusOr<std::string> text = ReadTextFile(file, may_wait);
  if (!text.ok()) return text.status();
  return Unindented(*text);
}

absl::Status CheckKeyPair(const KeyPair& pair, std::string_view chain_file, std::string_view key_file) {
  const ClearErrors clear;
  const std::vector<Certificate> chain = ParseCertificates(pair.chain);
  if (chain.empty()) return NoCertificate(chain_file);
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(Reader(pair.key).get(), nullptr, NoPassphrase, nullptr));
  if (key == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(key_file, absl::StrContains(pair.key, "ENCRYPTED")
                                                                 ? " needs a passphrase. Decrypt it with `openssl pkey`"
                                                                 : " holds no private key in PEM form"));
  }
  if (X509_check_private_key(chain.front().get(), key.get()) != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the key in ", key_file, " is not that of the certificate in ", chain_file));
  }
  const Owned<SSL_CTX, SSL_CTX_free> trial(SSL_CTX_new(TLS_method()));
  bool usable = trial != nullptr && SSL_CTX_use_certificate(trial.get(), chain.front().get()) == 1;
  for (size_t i = 1; usable && i < chain.size(); ++i)
    usable = SSL_CTX_add1_chain_cert(trial.get(), chain[i].get()) == 1;
  if (usable) return absl::OkStatus();
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  return absl::InvalidArgumentError(
      absl::StrCat("TLS cannot use ", chain_file, ": ", absl::NullSafeStringView(reason)));
}

absl::Status CheckAuthorities(std::string_view pem, std::string_view file) {
  const ClearErrors clear;
  return ParseCertificates(pem).empty() ? NoCertificate(file) : absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> VerifyClient(std::string_view chain, std::string_view authorities) {
  const ClearErrors clear;
  const std::vector<Certificate> given = ParseCertificates(chain);
  if (given.empty()) return absl::UnauthenticatedError("there is none");
  const Owned<X509_STORE, X509_STORE_free> trusted(X509_STORE_new());
  const Owned<STACK_OF(X509), FreeList> others(sk_X509_new_null());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  bool ready = trusted != nullptr && others != nullptr && check != nullptr;
  for (const Certificate& root : ParseCertificates(authorities))
    ready = ready && X509_STORE_add_cert(trusted.get(), root.get()) == 1;
  for (const Certificate& other : given) ready = ready && sk_X509_push(others.get(), other.get()) > 0;
  if (!ready || X509_STORE_CTX_init(check.get(), trusted.get(), given.front().get(), others.get()) != 1 ||
      X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT) != 1) {
    return absl::ResourceExhaustedError("there is no memory to check it");
  }
  X509_STORE_CTX_set_flags(check.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (X509_verify_cert(check.get()) == 1) return NamesOf(*given.front());
  return absl::UnauthenticatedError(X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
}

absl::StatusOr<std::vector<std::string>> ReadTokens(const std::string& file, bool may_wait) {
  const absl::StatusOr<std::string> text = ReadSecret(file, "token", may_wait);
  if (!text.ok()) return text.status();
  // Each line of a key or a certificate would pass for a token.
  if (absl::StrContains(*text, "-----BEGIN")) return absl::InvalidArgumentError(file + " holds PEM, not a token");
  std::vector<std::string> tokens;
  int number = 0;
  for (std::string_view line : absl::StrSplit(*text, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (line.size() < kShortestToken || line.size() > kLongestToken ||
        !std::ranges::all_of(line, absl::ascii_isgraph)) {
      return absl::InvalidArgumentError(absl::StrCat(file, ", line ", number, ": a token has ", kShortestToken, " to ",
                                                     kLongestToken, " ASCII characters, and no space"));
    }
    tokens.emplace_back(line);
  }
  if (tokens.empty()) return absl::InvalidArgumentError(file + " holds no token");
  return tokens;
}

}  // namespace fleetprof::local
