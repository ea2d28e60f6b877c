// The certificate that the hub shows, as its files are renewed.
//
//   absl::StatusOr<std::shared_ptr<Certificate>> certificate = Certificate::Open("hub.pem", "hub.key");
//   (*certificate)->ServeOn(context);
//   (*certificate)->Refresh();      // now and then
//
// Handshakes may run on any thread. Only one thread may refresh.
#ifndef FLEETPROF_HUB_HTTP_CERTIFICATE_H_
#define FLEETPROF_HUB_HTTP_CERTIFICATE_H_

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "local/credentials.h"

struct ssl_ctx_st;

namespace fleetprof::hub {

class Certificate {
 public:
  static absl::StatusOr<std::shared_ptr<Certificate>> Open(std::string chain_file, std::string key_file);

  // Gives each new connection of that server the newest good pair. This object must outlive the server.
  void ServeOn(ssl_ctx_st* server);

  // After an error, such as a key whose certificate is yet to come, the last good pair stays in use.
  absl::Status Refresh();

 private:
  std::string chain_file_;
  std::string key_file_;
  bool renewable_ = false;  // A pipe, such as a shell's <(command), can be read only once.
  local::KeyPair pair_;

  std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> holder_;  // Of that pair.
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HTTP_CERTIFICATE_H_
