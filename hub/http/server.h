// Serves HTTP or HTTPS on threads of its own, until it is destroyed.
#ifndef FLEETPROF_HUB_HTTP_SERVER_H_
#define FLEETPROF_HUB_HTTP_SERVER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "hub/http/message.h"

namespace fleetprof::hub {

struct HttpOptions {
  std::string ip;
  int port = 0;
  // PEM files. With neither, there is no TLS.
  std::string certificate;
  std::string key;
  uint64_t max_body_bytes = 0;
};

class HttpServer {
 public:
  // It is called from many threads at once.
  using Handler = std::function<Response(const Request&)>;

  // Connections wait from here until Serve.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(const HttpOptions& options);

  // Waits for the requests in progress.
  virtual ~HttpServer() = default;

  virtual void Serve(Handler handler) = 0;

  // Reads the certificate's files again, if there are any. After an error the last good pair stays in use.
  virtual absl::Status RefreshCertificate() = 0;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HTTP_SERVER_H_
