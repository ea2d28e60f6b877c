#include "client/discovery/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <future>
#include <set>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace fleetprof::client {
namespace {

absl::StatusOr<std::set<std::string>> LookUp(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found); error != 0) {
    return absl::NotFoundError(
        absl::StrCat("cannot look up ", name, " (", gai_strerror(error), "). Check its spelling."));
  }
  std::set<std::string> v4;
  std::set<std::string> v6;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      (entry->ai_family == AF_INET ? v4 : v6).insert(text.data());
    }
  }
  freeaddrinfo(found);
  return v4.empty() ? v6 : v4;
}

}  // namespace

int ParsePositive(std::string_view text, int most) {
  int number = 0;
  const bool valid = std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number);
  return valid && number <= most ? number : 0;
}

bool IsHostName(std::string_view host) {
  return std::ranges::all_of(host, [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; });
}

Endpoint AddressEndpoint(const std::string& host, int port) {
  const bool is_v6 = absl::StrContains(host, ':');
  Endpoint endpoint{.name = absl::StrCat(is_v6 ? "[" : "", host, is_v6 ? "]:" : ":", port)};
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    endpoint.uri = absl::StrCat("ipv4:", host, ":", port);
    endpoint.same_machine = ntohl(v4.s_addr) >> 24 == 127 || v4.s_addr == INADDR_ANY;
  } else if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) {
    endpoint.uri = absl::StrCat("ipv6:[", host, "]:", port);
    endpoint.same_machine = IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
  } else {
    endpoint.uri = absl::StrCat("dns:///", host, ":", port);
    endpoint.same_machine = absl::EqualsIgnoreCase(host, "localhost");
  }
  return endpoint;
}

absl::StatusOr<std::vector<Endpoint>> ResolveDns(const std::string& name, int port, absl::Duration timeout) {
  // The resolver takes no deadline, and cannot be interrupted. One that hangs is left behind with all that it uses.
  std::packaged_task look_up([name] { return LookUp(name); });
  auto answer = look_up.get_future();
  std::thread(std::move(look_up)).detach();
  if (answer.wait_for(absl::ToChronoNanoseconds(timeout)) != std::future_status::ready) {
    return absl::DeadlineExceededError(absl::StrCat("DNS gave no answer within ", absl::FormatDuration(timeout), "."));
  }
  const absl::StatusOr<std::set<std::string>> addresses = answer.get();
  if (!addresses.ok()) return addresses.status();
  std::vector<Endpoint> endpoints;
  for (const std::string& address : *addresses) endpoints.push_back(AddressEndpoint(address, port));
  return endpoints;
}

}  // namespace fleetprof::client
