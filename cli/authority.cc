#include "cli/authority.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "local/openssl.h"

namespace fleetprof::cli {
namespace {

using local::Owned;
using Bio = Owned<BIO, BIO_free_all>;
using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

absl::Status Failure() {
  return absl::InternalError(
      absl::StrCat("OpenSSL failed: ", absl::NullSafeStringView(ERR_reason_error_string(ERR_get_error()))));
}

Bio Reader(const std::string& text) { return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))); }

std::string Written(const Bio& bio) {
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(bio.get(), &data));
  return {data, size};
}

// As a GENERAL_NAME's type, or -1.
int KindOf(const std::string& name) {
  if (Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(name.c_str())) != nullptr) return GEN_IPADD;
  if (name.empty() || !std::ranges::all_of(name, absl::ascii_isgraph)) return -1;
  if (absl::StrContains(name, "://")) return GEN_URI;
  const auto fits_host = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._*", c); };
  return std::ranges::all_of(name, fits_host) ? GEN_DNS : -1;
}

bool AddNames(X509& certificate, const std::vector<std::string>& names) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> all(GENERAL_NAMES_new());
  for (const std::string& name : names) {
    GENERAL_NAME* const entry = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, KindOf(name), name.c_str(), 0);
    if (entry == nullptr || sk_GENERAL_NAME_push(all.get(), entry) <= 0) return false;
  }
  return names.empty() || X509_add1_ext_i2d(&certificate, NID_subject_alt_name, all.get(), 0, X509V3_ADD_DEFAULT) == 1;
}

bool AddUses(X509& certificate, X509& issuer, Role role) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, &issuer, &certificate, nullptr, nullptr, 0);
  const auto add = [&](int kind, const char* value) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(X509V3_EXT_conf_nid(nullptr, &context, kind, value));
    return extension != nullptr && X509_add_ext(&certificate, extension.get(), -1) == 1;
  };
  if (!add(NID_subject_key_identifier, "hash")) return false;
  if (role == Role::kAuthority) {
    return add(NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
           add(NID_key_usage, "critical,keyCertSign,cRLSign");
  }
  return add(NID_authority_key_identifier, "keyid") && add(NID_basic_constraints, "critical,CA:FALSE") &&
         add(NID_key_usage, "critical,digitalSignature") &&
         add(NID_ext_key_usage, role == Role::kAgent ? "serverAuth" : "clientAuth");
}

bool Describe(X509& certificate, Role role, int days) {
  uint64_t serial = 0;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) != 1) return false;
  // Two authorities are trusted at once while one replaces the other, so their names differ.
  const std::string name = role == Role::kAuthority ? absl::StrCat("fleetprof test authority ", absl::Hex(serial >> 32))
                           : role == Role::kAgent   ? "fleetprof agent"
                                                    : "fleetprof client";
  return X509_set_version(&certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(&certificate), serial | 1) == 1 &&
         // From yesterday, for hosts whose clocks are behind.
         X509_time_adj_ex(X509_getm_notBefore(&certificate), -1, 0, nullptr) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(&certificate), days, 0, nullptr) != nullptr &&
         X509_NAME_add_entry_by_txt(X509_get_subject_name(&certificate), "CN", MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1;
}

}  // namespace

absl::StatusOr<local::KeyPair> Issue(Role role, const std::vector<std::string>& names, int days,
                                     const local::KeyPair* issuer) {
  local::InitOpenSsl();
  for (const std::string& name : names) {
    if (KindOf(name) >= 0) continue;
    return absl::InvalidArgumentError(absl::StrCat("'", name, "' is not a host's name, an IP address or a URI"));
  }
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate certificate(X509_new());
  const Key given_key(issuer ? PEM_read_bio_PrivateKey(Reader(issuer->key).get(), nullptr, nullptr, nullptr) : nullptr);
  const Certificate given(issuer ? PEM_read_bio_X509(Reader(issuer->chain).get(), nullptr, nullptr, nullptr) : nullptr);
  const Key& signing_key = issuer != nullptr ? given_key : key;
  const Certificate& signer = issuer != nullptr ? given : certificate;
  const Bio chain_text(BIO_new(BIO_s_mem()));
  const Bio key_text(BIO_new(BIO_s_mem()));
  const bool made = key && certificate && signing_key && signer && chain_text && key_text &&
                    Describe(*certificate, role, days) && X509_set_pubkey(certificate.get(), key.get()) == 1 &&
                    X509_set_issuer_name(certificate.get(), X509_get_subject_name(signer.get())) == 1 &&
                    AddUses(*certificate, *signer, role) && AddNames(*certificate, names) &&
                    X509_sign(certificate.get(), signing_key.get(), EVP_sha256()) > 0 &&
                    PEM_write_bio_X509(chain_text.get(), certificate.get()) == 1 &&
                    PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!made) return Failure();
  return local::KeyPair{Written(chain_text), Written(key_text)};
}

std::vector<std::string> NamesOf(X509* certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> texts;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* const name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type != GEN_DNS && name->type != GEN_IPADD && name->type != GEN_URI) continue;
    const auto* const bytes = reinterpret_cast<const char*>(ASN1_STRING_get0_data(name->d.ia5));
    const int size = ASN1_STRING_length(name->d.ia5);
    std::array<char, INET6_ADDRSTRLEN> address{};
    if (name->type != GEN_IPADD) {
      texts.emplace_back(bytes, size);
    } else if (size == sizeof(in_addr) || size == sizeof(in6_addr)) {
      texts.emplace_back(
          inet_ntop(size == sizeof(in_addr) ? AF_INET : AF_INET6, bytes, address.data(), address.size()));
    }
  }
  return texts;
}

std::vector<std::string> NamesOf(const std::string& chain) {
  const Certificate first(PEM_read_bio_X509(Reader(chain).get(), nullptr, nullptr, nullptr));
  return first != nullptr ? NamesOf(first.get()) : std::vector<std::string>();
}

absl::StatusOr<std::string> NewToken() {
  local::InitOpenSsl();
  std::string bytes(32, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) return Failure();
  return absl::BytesToHexString(bytes);
}

}  // namespace fleetprof::cli
