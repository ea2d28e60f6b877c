#include "hub/hashing.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>
#include <stdexcept>

#include "absl/strings/escaping.h"

namespace fleetprof::hub {
namespace {

using Hash = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* Bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
std::string Hex(const Hash& hash) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(hash.data()), hash.size()});
}

// A hash that stayed zero would equal every other.
void Require(bool done) {
  if (!done) throw std::runtime_error("OpenSSL failed");
}

Hash HashOf(std::string_view text) {
  Hash hash{};
  Require(SHA256(Bytes(text), text.size(), hash.data()) != nullptr);
  return hash;
}

}  // namespace

std::string Fingerprint(std::string_view text) { return Hex(HashOf(text)).substr(0, kNameDigits); }

std::string RandomName() {
  Hash random{};
  Require(RAND_bytes(random.data(), random.size()) == 1);
  return Hex(random).substr(0, kNameDigits);
}

std::string Signature(std::string_view key, std::string_view message) {
  Hash hash{};
  Require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(message), message.size(), hash.data(),
               nullptr) != nullptr);
  return Hex(hash);
}

bool IsSameSecret(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(HashOf(a).data(), HashOf(b).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace fleetprof::hub
