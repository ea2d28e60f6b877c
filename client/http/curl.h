// The part of libcurl that we call, bound when it is first needed. It brings sixteen more libraries, which most
// commands have no use for.
#ifndef FLEETPROF_CLIENT_HTTP_CURL_H_
#define FLEETPROF_CLIENT_HTTP_CURL_H_

#include <curl/curl.h>

#include <string>

#include "absl/status/statusor.h"

namespace fleetprof::client {

struct Curl {
  // Loads the library once. It is never unloaded.
  static absl::StatusOr<const Curl*> Load();

  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_reset) easy_reset;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_slist_append) slist_append;
  decltype(&curl_slist_free_all) slist_free_all;

  // The authorities that this machine trusts. libcurl's own default is a path on the machine that built it.
  std::string default_ca_file;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_HTTP_CURL_H_
