// Sets up our private OpenSSL, and hashes with it.
#ifndef FLEETPROF_LOCAL_OPENSSL_H_
#define FLEETPROF_LOCAL_OPENSSL_H_

#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace fleetprof::local {

// Call it before anything uses OpenSSL, gRPC included. It keeps OpenSSL from reading any configuration file: one that
// asks for FIPS can crash the process, and the default one is at a path of the machine that built us. Thread-safe.
void InitOpenSsl();

class Sha256 {
 public:
  // The hash's 32 bytes.
  static std::string Of(std::string_view bytes);

  Sha256();
  Sha256(const Sha256&) = delete;
  Sha256& operator=(const Sha256&) = delete;
  ~Sha256();

  void Add(std::string_view bytes);

  // Empty if OpenSSL had no memory.
  std::string Finish();

 private:
  evp_md_ctx_st* context_;
  bool ok_;
};

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_OPENSSL_H_
