// A request and its response, with nothing of the library that carries them.
#ifndef FLEETPROF_HUB_HTTP_MESSAGE_H_
#define FLEETPROF_HUB_HTTP_MESSAGE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace fleetprof::hub {

struct Request {
  using Values = std::map<std::string, std::string, std::less<>>;

  // Both give an empty string for what is absent. Headers are named in lower case.
  std::string_view Header(std::string_view name) const { return Find(headers, name); }
  std::string_view Parameter(std::string_view name) const { return Find(query, name); }

  std::string method;             // A HEAD comes as a GET.
  std::vector<std::string> path;  // Split at slashes, and then decoded. "/" is {""}.
  Values query;
  Values headers;    // A repeated header has its values joined by ", ".
  std::string peer;  // The IP address at the other end of the connection.
  // Passes the body on in pieces, until `receive` returns false. False unless all of it came. Call it once at most.
  std::function<bool(const std::function<bool(std::string_view)>& receive)> read_body;

 private:
  static std::string_view Find(const Values& values, std::string_view name) {
    const auto found = values.find(name);
    return found == values.end() ? std::string_view() : found->second;
  }
};

struct Response {
  int status = 200;
  std::string type = "application/json";
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
  // In place of `body`: gives some bytes from an offset on. An error breaks the connection, so that the client notices.
  std::function<absl::StatusOr<std::string>(uint64_t offset)> stream;
  uint64_t stream_bytes = 0;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HTTP_MESSAGE_H_
