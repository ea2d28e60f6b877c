#include "hub/access.h"

#include <arpa/inet.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hub/hashing.h"
#include "local/text_file.h"

namespace fleetprof::hub {
namespace {

constexpr size_t kLeastTokenBytes = 16;
constexpr std::string_view kCookie = "fleetprof_session=";
constexpr absl::Duration kSessionLength = absl::Hours(7 * 24);

// Of "NAME:PORT" or "[IPV6]:PORT", in lower case.
std::string HostOf(std::string_view authority) {
  const bool bracketed = absl::ConsumePrefix(&authority, "[");
  return absl::AsciiStrToLower(authority.substr(0, authority.find(bracketed ? ']' : ':')));
}

bool HasOnly(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(text, [&](char c) { return absl::ascii_isalnum(c) || absl::StrContains(marks, c); });
}

std::optional<Token> FindToken(const AccessRules& rules, std::string_view secret) {
  if (rules.tokens == nullptr) return std::nullopt;
  return rules.tokens->Find([&](const Token& token) { return IsSameSecret(token.secret, secret); });
}

std::string Session(const Token& token, int64_t expiry) {
  return absl::StrCat(expiry, ".", Signature(token.secret, absl::StrCat("fleetprof session 1 until ", expiry)));
}

std::string Cookie(const AccessRules& rules, std::string_view value, absl::Duration life) {
  return absl::StrCat(kCookie, value, "; Path=/", rules.url ? absl::StrJoin(rules.url->prefix, "/") : "",
                      "; Max-Age=", absl::ToInt64Seconds(life), "; HttpOnly; SameSite=Strict",
                      rules.https ? "; Secure" : "");
}

std::optional<Token> FindSession(const AccessRules& rules, std::string_view cookies, absl::Time now) {
  if (rules.tokens == nullptr) return std::nullopt;
  for (std::string_view cookie : absl::StrSplit(cookies, absl::ByAnyChar("; "))) {
    int64_t expiry = 0;
    if (!absl::ConsumePrefix(&cookie, kCookie) || !absl::SimpleAtoi(cookie.substr(0, cookie.find('.')), &expiry) ||
        expiry < absl::ToUnixSeconds(now)) {
      continue;
    }
    const auto has_signed = [&](const Token& token) { return IsSameSecret(cookie, Session(token, expiry)); };
    if (std::optional<Token> token = rules.tokens->Find(has_signed)) return token;
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<Token>> ParseTokens(std::string_view text) {
  std::vector<Token> tokens;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const auto fault = [at = ++number](std::string_view what) {
      return absl::InvalidArgumentError(absl::StrCat("line ", at, ": ", what));
    };
    const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0].starts_with('#')) continue;
    const std::string role = absl::AsciiStrToLower(words[0]);
    if (words.size() != 3 || (role != "viewer" && role != "operator"))
      return fault("write 'viewer NAME TOKEN' or 'operator NAME TOKEN'");
    if (words[2].size() < kLeastTokenBytes)
      return fault("a token needs 16 characters at least. `openssl rand -hex 24` makes one");
    if (std::ranges::count(tokens, words[2], &Token::secret) > 0) return fault("an earlier line has the same token");
    tokens.push_back({{words[1], role == "viewer" ? Role::kViewer : Role::kOperator}, words[2]});
  }
  if (tokens.empty()) return absl::InvalidArgumentError("it has no line 'viewer NAME TOKEN' or 'operator NAME TOKEN'");
  return tokens;
}

}  // namespace

std::string_view RoleName(Role role) {
  return role == Role::kOperator ? "operator" : role == Role::kViewer ? "viewer" : "nobody";
}

absl::StatusOr<std::shared_ptr<TokenFile>> TokenFile::Open(std::string path) {
  auto file = std::make_shared<TokenFile>();
  std::error_code ignored;
  file->renewable_ = std::filesystem::is_regular_file(path, ignored);
  file->path_ = std::move(path);
  if (absl::Status read = file->Read(/*may_wait=*/true); !read.ok()) return read;
  return file;
}

absl::Status TokenFile::Refresh() { return renewable_ ? Read(/*may_wait=*/false) : absl::OkStatus(); }

absl::Status TokenFile::Read(bool may_wait) {
  const absl::StatusOr<std::string> text = local::ReadTextFile(path_, may_wait);
  const absl::StatusOr<std::vector<Token>> tokens = text.ok() ? ParseTokens(*text) : text.status();
  const std::scoped_lock lock(mutex_);
  tokens_ = tokens.value_or(std::vector<Token>());
  return tokens.status();
}

std::optional<Token> TokenFile::Find(absl::FunctionRef<bool(const Token&)> matches) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(tokens_, matches);
  return found == tokens_.end() ? std::nullopt : std::optional(*found);
}

std::optional<Network> Network::Parse(std::string_view text) {
  const std::pair<std::string, std::string_view> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  const bool is_v6 = absl::StrContains(parts.first, ':');
  Network network;
  const std::string address = is_v6 ? parts.first : "::ffff:" + parts.first;
  if (inet_pton(AF_INET6, address.c_str(), network.bytes_.data()) != 1) return std::nullopt;
  if (!absl::StrContains(text, '/')) return network;
  if (!absl::SimpleAtoi(parts.second, &network.bits_) || network.bits_ < 0 || network.bits_ > (is_v6 ? 128 : 32))
    return std::nullopt;
  network.bits_ += is_v6 ? 0 : 96;
  return network;
}

bool Network::Holds(std::string_view address) const {
  const std::optional<Network> other = Parse(address);
  for (int bit = 0; other && bit < bits_; ++bit) {
    if (((bytes_[bit / 8] ^ other->bytes_[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return other.has_value();
}

absl::StatusOr<PublicUrl> PublicUrl::Parse(std::string_view text) {
  PublicUrl url = {.https = absl::ConsumePrefix(&text, "https://")};
  const bool has_scheme = url.https || absl::ConsumePrefix(&text, "http://");
  const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  const auto [authority, path] = parts;
  url.host = HostOf(authority);
  url.prefix = absl::StrSplit(path, '/', absl::SkipEmpty());
  url.origin = absl::StrCat(url.https ? "https://" : "http://",
                            absl::AsciiStrToLower(absl::StripSuffix(authority, url.https ? ":443" : ":80")));
  const bool has_dot_name = std::ranges::any_of(url.prefix, [](const std::string& name) { return name[0] == '.'; });
  if (has_scheme && !url.host.empty() && HasOnly(authority, "-._:[]") && HasOnly(path, "-._~/") && !has_dot_name)
    return url;
  return absl::InvalidArgumentError("write it as https://HOST or https://HOST/PATH, with letters, digits and -._~");
}

bool PublicUrl::IsLoopback() const {
  return host == "localhost" || host == "::1" || Network::Parse("127.0.0.0/8")->Holds(host);
}

absl::Status CheckHost(const AccessRules& rules, const Request& request) {
  const std::string host = HostOf(request.Header("host"));
  // Only a name can be rebound. Monitors that find the hub by its IP address have to log in like anybody else.
  const bool is_address = PublicUrl{.host = host}.IsLoopback() || (rules.needs_login() && Network::Parse(host));
  if (is_address || (rules.url && host == rules.url->host) || std::ranges::count(rules.hosts, host) > 0)
    return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("this hub does not go by the name '", host, "'. If it should, start it with --url or --allow-host"));
}

absl::Status CheckSite(const AccessRules& rules, const Request& request) {
  const std::string_view site = request.Header("sec-fetch-site");
  const std::string_view origin = request.Header("origin");
  const std::string_view host = request.Header("host");
  const bool own_origin = origin.empty() || origin == absl::StrCat("http://", host) ||
                          origin == absl::StrCat("https://", host) || (rules.url && origin == rules.url->origin);
  if (own_origin && (site.empty() || site == "same-origin" || site == "none")) return absl::OkStatus();
  return absl::PermissionDeniedError("the request came from another site's page. Behind a proxy, give the hub --url");
}

User Identify(const AccessRules& rules, const Request& request, absl::Time now) {
  if (!rules.needs_login()) return {"local", Role::kOperator};
  const std::string_view authorization = request.Header("authorization");
  std::optional<Token> token = absl::StartsWithIgnoreCase(authorization, "Bearer ")
                                   ? FindToken(rules, absl::StripAsciiWhitespace(authorization.substr(7)))
                                   : std::nullopt;
  if (!token) token = FindSession(rules, request.Header("cookie"), now);
  if (token) return token->user;

  const std::string_view name = rules.proxy_header.empty() ? "" : request.Header(rules.proxy_header);
  const auto is_peer = [&](const Network& proxy) { return proxy.Holds(request.peer); };
  if (name.empty() || std::ranges::none_of(rules.proxies, is_peer)) return {};
  const auto is_named = [&](const std::string& listed) { return listed == "*" || listed == name; };
  return {std::string(name), std::ranges::any_of(rules.operators, is_named) ? Role::kOperator : Role::kViewer};
}

std::optional<std::string> BeginSession(const AccessRules& rules, std::string_view secret, absl::Time now) {
  const std::optional<Token> token = FindToken(rules, secret);
  if (!token) return std::nullopt;
  return Cookie(rules, Session(*token, absl::ToUnixSeconds(now + kSessionLength)), kSessionLength);
}

std::string EndSession(const AccessRules& rules) { return Cookie(rules, "", absl::ZeroDuration()); }

}  // namespace fleetprof::hub
