// Sets up our private OpenSSL, and hashes with it.
#ifndef FLEETPROF_LOCAL_OPENSSL_H_
#define FLEETPROF_LOCAL_OPENSSL_H_

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace fleetprof::local {

// Call it before anything uses OpenSSL, gRPC included. It keeps OpenSSL from reading any configuration file: one that
// asks for FIPS can crash the process, and the default one is at a path of the machine that built us. Thread-safe.
void InitOpenSsl();

// Holds one of OpenSSL's objects: Owned<X509, X509_free>.
template <auto Free>
struct Freeing {
  void operator()(auto* object) const { Free(object); }
};
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Freeing<Free>>;

// The hash's 32 bytes.
std::string Sha256(std::string_view bytes);

class Hash {
 public:
  // By OpenSSL's name for it: "SHA256", "MD5".
  explicit Hash(const char* algorithm);
  Hash(const Hash&) = delete;
  Hash& operator=(const Hash&) = delete;
  ~Hash();

  void Add(std::string_view bytes);

  // Empty if OpenSSL had no memory.
  std::string Finish();

 private:
  evp_md_ctx_st* context_;
  bool ok_;
};

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_OPENSSL_H_
