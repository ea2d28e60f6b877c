// Picks values out of the replies of S3 and STS, whose elements have no prefixes and never nest in their own kind.
#ifndef FLEETPROF_CLIENT_STORE_XML_H_
#define FLEETPROF_CLIENT_STORE_XML_H_

#include <string>
#include <string_view>
#include <vector>

namespace fleetprof::client {

// What is between each <name> and its </name>, as it is spelt.
std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name);

// The text of the first such element, with its references resolved, or "".
std::string XmlText(std::string_view xml, std::string_view name);

std::string XmlEscape(std::string_view text);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_XML_H_
