#include "local/openssl.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

namespace fleetprof::local {

void InitOpenSsl() { OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr); }

std::string Sha256::Of(std::string_view bytes) {
  Sha256 hash;
  hash.Add(bytes);
  return hash.Finish();
}

Sha256::Sha256()
    : context_((InitOpenSsl(), EVP_MD_CTX_new())),
      ok_(context_ != nullptr && EVP_DigestInit_ex(context_, EVP_sha256(), nullptr) == 1) {}

Sha256::~Sha256() { EVP_MD_CTX_free(context_); }

void Sha256::Add(std::string_view bytes) { ok_ = ok_ && EVP_DigestUpdate(context_, bytes.data(), bytes.size()) == 1; }

std::string Sha256::Finish() {
  std::string hash(32, '\0');
  return ok_ && EVP_DigestFinal_ex(context_, reinterpret_cast<unsigned char*>(hash.data()), nullptr) == 1 ? hash : "";
}

}  // namespace fleetprof::local
