#include "local/openssl.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

namespace fleetprof::local {

void InitOpenSsl() { OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr); }

std::string Sha256(std::string_view bytes) {
  Hash hash("SHA256");
  hash.Add(bytes);
  return hash.Finish();
}

Hash::Hash(const char* algorithm)
    : context_((InitOpenSsl(), EVP_MD_CTX_new())),
      ok_(context_ != nullptr && EVP_DigestInit_ex(context_, EVP_get_digestbyname(algorithm), nullptr) == 1) {}

Hash::~Hash() { EVP_MD_CTX_free(context_); }

void Hash::Add(std::string_view bytes) { ok_ = ok_ && EVP_DigestUpdate(context_, bytes.data(), bytes.size()) == 1; }

std::string Hash::Finish() {
  std::string hash(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  ok_ = ok_ && EVP_DigestFinal_ex(context_, reinterpret_cast<unsigned char*>(hash.data()), &size) == 1;
  hash.resize(ok_ ? size : 0);
  return hash;
}

}  // namespace fleetprof::local
