#include "client/http/curl.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;

std::string DefaultCaFile(const fs::path& bundled) {
  if (const char* file = std::getenv("SSL_CERT_FILE"); file != nullptr && *file != '\0') return file;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return bundled;
}

// The machine's OpenSSL configuration is meant for another build, and may name modules that ours cannot load. Whoever
// initialises OpenSSL first decides whether it is read.
void SkipOpenSslConfiguration(void* library) {
  constexpr uint64_t kNoLoadConfig = 0x80;
  constexpr uint64_t kNoAtExit = 0x80000;
  const auto init = reinterpret_cast<int (*)(uint64_t, const void*)>(dlsym(library, "OPENSSL_init_crypto"));
  if (init != nullptr) init(kNoLoadConfig | kNoAtExit, nullptr);
}

absl::StatusOr<const Curl*> Bind() {
  std::error_code ignored;
  const fs::path own = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / "lib/fleetprof";
  const fs::path path = fs::exists(own, ignored) ? own / "net/libcurl.so.4" : "libcurl.so.4";
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const auto broken = [](std::string_view cause) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot load the HTTP client: ", cause, ". Install fleetprof again"));
  };
  if (library == nullptr) return broken(dlerror());

  static auto& api = *new Curl{.default_ca_file = DefaultCaFile(own / "net/cacert.pem")};
  decltype(&curl_global_init) global_init = nullptr;
  std::string missing;
  const auto bind = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr) missing = name;
  };
  bind(global_init, "curl_global_init");
  bind(api.easy_init, "curl_easy_init");
  bind(api.easy_reset, "curl_easy_reset");
  bind(api.easy_cleanup, "curl_easy_cleanup");
  bind(api.easy_setopt, "curl_easy_setopt");
  bind(api.easy_perform, "curl_easy_perform");
  bind(api.easy_strerror, "curl_easy_strerror");
  bind(api.slist_append, "curl_slist_append");
  bind(api.slist_free_all, "curl_slist_free_all");
  if (!missing.empty()) return broken(absl::StrCat(path.native(), " lacks ", missing));
  SkipOpenSslConfiguration(library);
  if (const CURLcode code = global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK) return broken(api.easy_strerror(code));
  return &api;
}

}  // namespace

absl::StatusOr<const Curl*> Curl::Load() {
  static const auto& api = *new absl::StatusOr<const Curl*>(Bind());
  return api;
}

}  // namespace fleetprof::client
