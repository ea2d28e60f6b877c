// The only file that includes cpp-httplib, which is slow to compile.
#include "hub/http/server.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 256
#define CPPHTTPLIB_RECV_BUFSIZ size_t{65536}
#include <httplib.h>

#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "hub/http/certificate.h"

namespace fleetprof::hub {
namespace {

// An open connection has a thread, and a browser opens six.
constexpr size_t kLeastThreads = 4;
constexpr size_t kMostThreads = 512;

Request Translate(const httplib::Request& given, const httplib::ContentReader* reader) {
  Request request = {.method = given.method == "HEAD" ? "GET" : given.method, .peer = given.remote_addr};
  std::string_view path = given.target;
  path = path.substr(0, path.find('?'));
  for (const std::string_view name : absl::StrSplit(path.substr(path.starts_with('/') ? 1 : 0), '/'))
    request.path.push_back(httplib::decode_path_component(std::string(name)));
  request.query.insert(given.params.begin(), given.params.end());
  for (const auto& [name, value] : given.headers) {
    const auto [entry, added] = request.headers.try_emplace(absl::AsciiStrToLower(name), value);
    if (!added) absl::StrAppend(&entry->second, ", ", value);
  }
  request.read_body = [&given, reader](const std::function<bool(std::string_view)>& receive) {
    if (reader == nullptr) return true;
    // The library would take such a body apart.
    if (given.is_multipart_form_data()) return false;
    return (*reader)([&](const char* data, size_t size) { return receive({data, size}); });
  };
  return request;
}

void Send(Response response, const httplib::Request& request, httplib::Response& out) {
  // Left unset, the status becomes 200, or 206 if a range was asked for.
  if (response.status != 200) out.status = response.status;
  // What is left of a refused body must not be taken for the next request.
  if (response.status >= 400 && request.method != "GET") out.set_header("Connection", "close");
  for (const auto& [name, value] : response.headers) out.set_header(name, value);
  if (!response.stream || response.stream_bytes == 0) return out.set_content(std::move(response.body), response.type);
  out.set_content_provider(response.stream_bytes, response.type,
                           [stream = std::move(response.stream)](size_t offset, size_t size, httplib::DataSink& sink) {
                             const absl::StatusOr<std::string> piece = stream(offset);
                             return piece.ok() && !piece->empty() &&
                                    sink.write(piece->data(), std::min(piece->size(), size));
                           });
}

class Listener : public HttpServer {
 public:
  Listener(std::shared_ptr<Certificate> certificate, std::unique_ptr<httplib::Server> server)
      : certificate_(std::move(certificate)), server_(std::move(server)) {}
  ~Listener() override {
    server_->stop();
    if (thread_.joinable()) thread_.join();
  }

  void Serve(Handler handler) override {
    handler_ = std::move(handler);
    const httplib::Server::Handler plain = [this](const httplib::Request& request, httplib::Response& response) {
      Send(handler_(Translate(request, nullptr)), request, response);
    };
    const httplib::Server::HandlerWithContentReader with_body =
        [this](const httplib::Request& request, httplib::Response& response, const httplib::ContentReader& reader) {
          Send(handler_(Translate(request, &reader)), request, response);
        };
    // The library would read the body of any other method into memory before anybody has looked at the request.
    server_->set_pre_routing_handler([plain](const httplib::Request& request, httplib::Response& response) {
      const std::string& method = request.method;
      if (method == "POST" || method == "PUT" || method == "PATCH" || method == "DELETE")
        return httplib::Server::HandlerResponse::Unhandled;
      plain(request, response);
      return httplib::Server::HandlerResponse::Handled;
    });
    const std::string any = R"([\s\S]*)";
    server_->Post(any, plain).Put(any, plain).Patch(any, plain).Delete(any, plain);
    server_->Post(any, with_body).Put(any, with_body).Patch(any, with_body).Delete(any, with_body);
    thread_ = std::thread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();
  }

  absl::Status RefreshCertificate() override { return certificate_ ? certificate_->Refresh() : absl::OkStatus(); }

 private:
  std::shared_ptr<Certificate> certificate_;
  std::unique_ptr<httplib::Server> server_;
  Handler handler_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(const HttpOptions& options) {
  const absl::StatusOr<std::shared_ptr<Certificate>> certificate =
      options.certificate.empty() ? std::shared_ptr<Certificate>()
                                  : Certificate::Open(options.certificate, options.key);
  if (!certificate.ok()) return certificate.status();
  const httplib::tls::ContextSetupCallback set_up = [&](httplib::tls::ctx_t context) {
    (*certificate)->ServeOn(static_cast<SSL_CTX*>(context));
    return true;
  };
  std::unique_ptr<httplib::Server> server =
      *certificate ? std::make_unique<httplib::SSLServer>(set_up) : std::make_unique<httplib::Server>();
  if (!server->is_valid()) return absl::InternalError("cannot set up TLS");
  server->new_task_queue = [] { return new httplib::ThreadPool(kLeastThreads, kMostThreads); };
  server->set_tcp_nodelay(true).set_keep_alive_max_count(10'000).set_read_timeout(30).set_write_timeout(30);
  server->set_payload_max_length(options.max_body_bytes);
  // The library's default, SO_REUSEPORT, would let a second hub take half of the connections.
  server->set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server->set_exception_handler([](const httplib::Request&, httplib::Response& response, const std::exception_ptr&) {
    response.status = 500;
    response.set_content(R"({"error":"the hub could not answer, perhaps for lack of memory"})", "application/json");
  });
  errno = 0;
  if (!server->bind_to_port(options.ip, options.port)) {
    return absl::ErrnoToStatus(errno != 0 ? errno : EINVAL,
                               absl::StrCat("cannot listen on port ", options.port, " of ", options.ip));
  }
  return std::make_unique<Listener>(*certificate, std::move(server));
}

}  // namespace fleetprof::hub
