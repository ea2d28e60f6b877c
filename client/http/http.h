// A small HTTP and HTTPS client.
//
//   HttpClient http({.ca = {.file = "ca.crt"}});
//   absl::StatusOr<HttpResponse> pods = http.Send({.url = server + "/api/v1/pods?labelSelector=" + UrlEscape(selector),
//                                                  .headers = {{"Authorization", "Bearer " + token}},
//                                                  .deadline = absl::Now() + absl::Seconds(10)});
//
// libcurl does the work, and is loaded by the first request. Connections are kept for later requests. The usual proxy
// variables apply. Redirects are not followed, so a credential goes only where it was sent. Thread-safe.
#ifndef FLEETPROF_CLIENT_HTTP_HTTP_H_
#define FLEETPROF_CLIENT_HTTP_HTTP_H_

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace fleetprof::client {

// PEM text in memory, or else in a file.
struct Pem {
  std::string file;
  std::string text;

  bool empty() const { return file.empty() && text.empty(); }
};

struct HttpOptions {
  Pem ca;                   // If empty: SSL_CERT_FILE, else the system's authorities, else the list in dist/.
  Pem certificate;          // The client's own.
  Pem key;                  // If empty, it is looked for beside the certificate.
  std::string server_name;  // The name that the server's certificate must have, in place of the URL's host.
  bool verify = true;
  std::string proxy;  // In place of the variables'.
};

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// Signs a request with AWS Signature Version 4.
struct AwsSigner {
  std::string region;
  std::string service;
  std::string key_id;
  std::string secret;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;      // Escape what users wrote with UrlEscape.
  HttpHeaders headers;  // One with a control character is refused.
  std::string_view body;

  // In place of `body`: fills the buffer with the next of `source_bytes` bytes, and returns how many.
  std::function<absl::StatusOr<size_t>(std::span<char>)> source;
  uint64_t source_bytes = 0;

  // Takes the body of a 2xx response piece by piece. Its error ends the request, and is what Send returns.
  std::function<absl::Status(std::string_view)> sink;
  uint64_t max_body_bytes = uint64_t{256} << 20;  // For a body that is kept in memory.

  absl::Time deadline = absl::InfiniteFuture();
  absl::Duration patience = absl::Seconds(30);  // For connecting, and for each stretch in which no byte moves.
  std::optional<AwsSigner> signer;
};

struct HttpResponse {
  bool ok() const { return status / 100 == 2; }

  // The value of a header whose name is given in lower case, or "".
  std::string_view Header(std::string_view name) const;

  int status = 0;
  HttpHeaders headers;
  std::string body;  // Empty if the sink took it.
};

class HttpClient {
 public:
  explicit HttpClient(HttpOptions options = {}) : options_(std::move(options)) {}
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Any response is a success, whatever its status. UNAVAILABLE and DEADLINE_EXCEEDED are worth another try.
  // UNAUTHENTICATED means that a certificate was not trusted, by either side. Errors name the server and the cause.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);

 private:
  const HttpOptions options_;
  std::mutex mutex_;
  std::vector<void*> idle_;  // libcurl's handles, which hold the connections.
};

// Percent-encodes all but letters, digits, "-._~" and the characters of `also_keep`.
std::string UrlEscape(std::string_view text, std::string_view also_keep = "");

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_HTTP_HTTP_H_
