// Hosts and ports.
#ifndef FLEETPROF_CLIENT_DISCOVERY_ADDRESS_H_
#define FLEETPROF_CLIENT_DISCOVERY_ADDRESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/endpoint.h"

namespace fleetprof::client {

// 0 unless `text` is a number from 1 to `most`.
int ParsePositive(std::string_view text, int most);
inline int ParsePort(std::string_view text) { return ParsePositive(text, 65535); }

bool IsHostName(std::string_view host);

// `host` is a name, or an address without brackets.
Endpoint AddressEndpoint(const std::string& host, int port);

// An endpoint for each of a name's IPv4 addresses, or for each IPv6 address if it has none. A host that has both would
// otherwise count as failed under the one on which it does not listen.
absl::StatusOr<std::vector<Endpoint>> ResolveDns(const std::string& name, int port, absl::Duration timeout);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_ADDRESS_H_
