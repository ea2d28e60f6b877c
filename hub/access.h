// Decides who a request comes from, and turns away those that a browser was tricked into sending.
#ifndef FLEETPROF_HUB_ACCESS_H_
#define FLEETPROF_HUB_ACCESS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hub/http/message.h"

namespace fleetprof::hub {

// Each may do what those before it may.
enum class Role : uint8_t { kNobody, kViewer, kOperator };
std::string_view RoleName(Role role);

struct User {
  std::string name;
  Role role = Role::kNobody;
};

struct Token {
  User user;
  std::string secret;
};

// Lines of "ROLE NAME TOKEN". A # starts a comment line. An error gives the line's number, and never a token.
// Thread-safe.
class TokenFile {
 public:
  static absl::StatusOr<std::shared_ptr<TokenFile>> Open(std::string path);

  // Reads it again. After an error no token counts, since the edit that went wrong may have been a withdrawal.
  absl::Status Refresh();

  // The first that `matches`.
  std::optional<Token> Find(absl::FunctionRef<bool(const Token&)> matches) const;

 private:
  absl::Status Read(bool may_wait);

  std::string path_;
  bool renewable_ = false;  // A pipe, such as a shell's <(command), can be read only once.
  mutable std::mutex mutex_;
  std::vector<Token> tokens_;
};

class Network {
 public:
  // "192.0.2.7", "192.0.2.0/24" or "2001:db8::/32".
  static std::optional<Network> Parse(std::string_view text);
  bool Holds(std::string_view address) const;

 private:
  std::array<uint8_t, 16> bytes_{};  // IPv4 as IPv6 maps it.
  int bits_ = 128;
};

// Where users' browsers find the hub.
struct PublicUrl {
  // "https://tools.example.com/fleetprof".
  static absl::StatusOr<PublicUrl> Parse(std::string_view text);
  bool IsLoopback() const;

  bool https = false;
  std::string origin;  // As a browser spells it.
  std::string host;
  std::vector<std::string> prefix;
};

struct AccessRules {
  bool needs_login() const { return tokens != nullptr || !proxy_header.empty(); }

  std::shared_ptr<TokenFile> tokens;
  std::string proxy_header;  // In lower case. Believed only from `proxies`.
  std::vector<Network> proxies;
  std::vector<std::string> operators;  // Among the proxy's users. "*" is all of them.
  std::optional<PublicUrl> url;
  std::vector<std::string> hosts;  // Names for the hub besides the URL's and localhost, in lower case.
  bool https = false;              // Between the browser and whatever it talks to.
};

// PERMISSION_DENIED for a Host that is not the hub's, as after DNS rebinding.
absl::Status CheckHost(const AccessRules& rules, const Request& request);

// PERMISSION_DENIED for a request that another site's page made.
absl::Status CheckSite(const AccessRules& rules, const Request& request);

// With no login configured, everybody is an operator.
User Identify(const AccessRules& rules, const Request& request, absl::Time now);

// Values for Set-Cookie. A session holds a signature and not the token, ends when that is withdrawn, and is good on
// every hub that has the token. Empty if there is no such token.
std::optional<std::string> BeginSession(const AccessRules& rules, std::string_view secret, absl::Time now);
std::string EndSession(const AccessRules& rules);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_ACCESS_H_
