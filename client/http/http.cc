#include "client/http/http.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/http/curl.h"

namespace fleetprof::client {
namespace {

using Long = long;  // NOLINT(google-runtime-int): libcurl's options have this type.

// Where a URL's host is, without a user's name before it or a port after it.
std::string_view HostOf(std::string_view url) {
  const size_t scheme = url.find("://");
  url.remove_prefix(scheme == std::string_view::npos ? 0 : scheme + 3);
  url = url.substr(0, url.find_first_of("/?#"));
  url.remove_prefix(url.rfind('@') + 1);
  return url.substr(0, url.starts_with('[') ? url.find(']') + 1 : url.find(':'));
}

// "host:port", for messages. The rest of a URL may hold a secret.
std::string_view ServerOf(std::string_view url) {
  url.remove_prefix(static_cast<size_t>(HostOf(url).data() - url.data()));
  return url.substr(0, url.find_first_of("/?#"));
}

absl::StatusCode CodeOf(CURLcode code, std::string_view message) {
  // With TLS 1.3, a server's refusal of the client's certificate arrives after the handshake.
  if (absl::StrContains(message, " alert ") &&
      (absl::StrContains(message, "certificate") || absl::StrContains(message, "unknown ca"))) {
    return absl::StatusCode::kUnauthenticated;
  }
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return absl::StatusCode::kDeadlineExceeded;
    case CURLE_PEER_FAILED_VERIFICATION:
      return absl::StatusCode::kUnauthenticated;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_BAD_FUNCTION_ARGUMENT:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
      return absl::StatusCode::kInvalidArgument;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

// One request on one handle.
class Transfer {
 public:
  Transfer(const Curl& curl, CURL* handle, const HttpRequest& request)
      : curl_(curl), handle_(handle), request_(request) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    curl_.easy_reset(handle_);
    curl_.slist_free_all(headers_);
    curl_.slist_free_all(connect_to_);
  }

  absl::StatusOr<HttpResponse> Run(const HttpOptions& options) {
    Set(CURLOPT_ERRORBUFFER, error_.data());
    Set(CURLOPT_NOSIGNAL, Long{1});
    SetServer(options);
    SetTls(options);
    SetLimits();
    SetContent();
    if (!failure_.ok()) return failure_;
    if (code_ == CURLE_OK) code_ = curl_.easy_perform(handle_);
    if (!failure_.ok()) return failure_;
    if (code_ == CURLE_OK) return std::move(response_);
    const std::string_view cause = error_[0] != '\0' ? error_.data() : curl_.easy_strerror(code_);
    return absl::Status(CodeOf(code_, cause), absl::StrCat(ServerOf(request_.url), ": ", cause));
  }

 private:
  template <typename Value>
  void Set(CURLoption option, Value value) {
    if (code_ == CURLE_OK) code_ = curl_.easy_setopt(handle_, option, value);
  }

  void SetServer(const HttpOptions& options) {
    std::string url = request_.url;
    if (url.find('\0') != std::string::npos) code_ = CURLE_URL_MALFORMAT;
    if (!options.server_name.empty()) {
      const std::string_view host = HostOf(request_.url);
      url.replace(static_cast<size_t>(host.data() - request_.url.data()), host.size(), options.server_name);
      connect_to_ = curl_.slist_append(nullptr, absl::StrCat("::", host, ":").c_str());
      Set(CURLOPT_CONNECT_TO, connect_to_);
    }
    Set(CURLOPT_URL, url.c_str());
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    if (!options.proxy.empty()) Set(CURLOPT_PROXY, options.proxy.c_str());
  }

  void SetPem(const Pem& pem, CURLoption file_option, CURLoption text_option) {
    curl_blob text = {.data = const_cast<char*>(pem.text.data()), .len = pem.text.size(), .flags = CURL_BLOB_COPY};
    if (!pem.text.empty()) return Set(text_option, &text);
    if (!pem.file.empty()) Set(file_option, pem.file.c_str());
  }

  void SetTls(const HttpOptions& options) {
    Set(CURLOPT_CAINFO, curl_.default_ca_file.c_str());
    Set(CURLOPT_PROXY_CAINFO, curl_.default_ca_file.c_str());
    Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    SetPem(options.ca, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB);
    SetPem(options.certificate, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB);
    SetPem(options.key, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB);
    Set(CURLOPT_SSL_VERIFYPEER, Long{options.verify ? 1 : 0});
    Set(CURLOPT_SSL_VERIFYHOST, Long{options.verify ? 2 : 0});
  }

  void SetLimits() {
    // To libcurl, zero means no limit.
    const auto at_least_one = [](int64_t count) { return std::clamp<Long>(count, 1, INT32_MAX); };
    if (request_.deadline != absl::InfiniteFuture()) {
      Set(CURLOPT_TIMEOUT_MS, at_least_one(absl::ToInt64Milliseconds(request_.deadline - absl::Now())));
    }
    Set(CURLOPT_CONNECTTIMEOUT_MS, at_least_one(absl::ToInt64Milliseconds(request_.patience)));
    Set(CURLOPT_LOW_SPEED_LIMIT, Long{1});
    Set(CURLOPT_LOW_SPEED_TIME, std::min<Long>(at_least_one(absl::ToInt64Seconds(request_.patience)), INT16_MAX));
  }

  void SetContent() {
    if (request_.method == "HEAD") {
      Set(CURLOPT_NOBODY, Long{1});
    } else if (request_.source) {
      Set(CURLOPT_UPLOAD, Long{1});
      Set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request_.source_bytes));
      Set(CURLOPT_READFUNCTION, &Transfer::OnRead);
      Set(CURLOPT_READDATA, this);
    } else if (!request_.body.empty() || request_.method == "PUT" || request_.method == "POST") {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      Set(CURLOPT_POSTFIELDS, request_.body.empty() ? "" : request_.body.data());
    }
    Set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());

    bool has_type = false;
    for (const auto& [name, value] : request_.headers) {
      const std::string line = absl::StrCat(name, value.empty() ? ";" : ": ", value);
      if (std::ranges::any_of(line, absl::ascii_iscntrl)) {
        failure_ = absl::InvalidArgumentError(absl::StrCat("the ", name, " header would hold a control character"));
      }
      has_type |= absl::EqualsIgnoreCase(name, "Content-Type");
      headers_ = curl_.slist_append(headers_, line.c_str());
    }
    // These two lines take away headers that libcurl would add.
    if (!has_type) headers_ = curl_.slist_append(headers_, "Content-Type:");
    headers_ = curl_.slist_append(headers_, "Expect:");
    Set(CURLOPT_HTTPHEADER, headers_);
    Set(CURLOPT_USERAGENT, "fleetprof");
    if (const std::optional<AwsSigner>& signer = request_.signer) {
      Set(CURLOPT_AWS_SIGV4, absl::StrCat("aws:amz:", signer->region, ":", signer->service).c_str());
      Set(CURLOPT_USERNAME, signer->key_id.c_str());
      Set(CURLOPT_PASSWORD, signer->secret.c_str());
    }

    Set(CURLOPT_SUPPRESS_CONNECT_HEADERS, Long{1});
    Set(CURLOPT_HEADERFUNCTION, &Transfer::OnHeader);
    Set(CURLOPT_HEADERDATA, this);
    Set(CURLOPT_WRITEFUNCTION, &Transfer::OnBody);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_BUFFERSIZE, Long{256} << 10);
  }

  static size_t OnRead(char* buffer, size_t /*one*/, size_t size, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    const absl::StatusOr<size_t> filled = transfer.request_.source({buffer, size});
    transfer.failure_.Update(filled.status());
    return filled.ok() ? *filled : CURL_READFUNC_ABORT;
  }

  static size_t OnHeader(char* bytes, size_t /*one*/, size_t size, void* self) {
    HttpResponse& response = static_cast<Transfer*>(self)->response_;
    const std::string_view line(bytes, size);
    if (line.starts_with("HTTP/")) {
      response = {};
      if (!absl::SimpleAtoi(line.substr(line.find(' ') + 1, 3), &response.status)) return CURL_WRITEFUNC_ERROR;
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response.headers.emplace_back(absl::AsciiStrToLower(line.substr(0, colon)),
                                    absl::StripAsciiWhitespace(line.substr(colon + 1)));
    }
    return size;
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t size, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    const HttpRequest& request = transfer.request_;
    if (request.sink && transfer.response_.ok()) {
      transfer.failure_.Update(request.sink({bytes, size}));
    } else if (transfer.response_.body.size() + size > request.max_body_bytes) {
      transfer.failure_ = absl::ResourceExhaustedError(
          absl::StrCat(ServerOf(request.url), ": its reply is longer than ", request.max_body_bytes, " bytes"));
    } else {
      transfer.response_.body.append(bytes, size);
    }
    return transfer.failure_.ok() ? size : CURL_WRITEFUNC_ERROR;
  }

  const Curl& curl_;
  CURL* const handle_;
  const HttpRequest& request_;
  curl_slist* headers_ = nullptr;
  curl_slist* connect_to_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
  CURLcode code_ = CURLE_OK;
  absl::Status failure_;  // Ours, which says more than libcurl's word that a callback failed.
  HttpResponse response_;
};

}  // namespace

std::string_view HttpResponse::Header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &HttpHeaders::value_type::first);
  return found != headers.end() ? found->second : std::string_view();
}

HttpClient::~HttpClient() {
  for (CURL* handle : idle_) (*Curl::Load())->easy_cleanup(handle);
}

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) {
  const absl::StatusOr<const Curl*> curl = Curl::Load();
  if (!curl.ok()) return curl.status();
  CURL* handle = nullptr;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    handle = idle_.back();
    idle_.pop_back();
  }
  if (handle == nullptr) handle = (*curl)->easy_init();
  if (handle == nullptr) return absl::ResourceExhaustedError("there is no memory for an HTTP request");
  absl::StatusOr<HttpResponse> response = Transfer(**curl, handle, request).Run(options_);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(handle);
  return response;
}

std::string UrlEscape(std::string_view text, std::string_view also_keep) {
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || absl::StrContains("-._~", c) || absl::StrContains(also_keep, c)) {
      escaped += c;
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

}  // namespace fleetprof::client
