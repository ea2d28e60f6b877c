#include "hub/api/router.h"

#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

namespace fleetprof::hub {
namespace {

constexpr size_t kMaxJsonBytes = size_t{4} << 20;

// The page runs only its own script, talks only to the hub, and cannot turn a string into markup.
constexpr std::string_view kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

Response Refuse(int status, std::string_view message) {
  return {.status = status, .body = Json::Object({{"error", message}}).text()};
}

Response Refuse(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
      return Refuse(400, error.message());
    case absl::StatusCode::kUnauthenticated:
      return Refuse(401, error.message());
    case absl::StatusCode::kPermissionDenied:
      return Refuse(403, error.message());
    case absl::StatusCode::kNotFound:
      return Refuse(404, error.message());
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kFailedPrecondition:
      return Refuse(409, error.message());
    case absl::StatusCode::kOutOfRange:
      return Refuse(413, error.message());
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnavailable:
      return Refuse(503, error.message());
    default:
      return Refuse(500, error.message());
  }
}

bool Matches(std::string_view pattern, std::span<const std::string> path, std::vector<std::string>& names) {
  names.clear();
  for (const std::string_view part : absl::StrSplit(pattern, '/')) {
    if (path.empty() || (part != "*" && part != path.front())) return false;
    if (part == "*") names.push_back(path.front());
    path = path.subspan(1);
  }
  return path.empty();
}

Response Serve(const Route& route, const AccessRules& rules, Call& call) {
  // Probes come under any name, and a link to the page comes from any site.
  absl::Status allowed = route.pattern == "healthz" ? absl::OkStatus() : CheckHost(rules, call.request);
  if (route.pattern.starts_with("api/") || route.role != Role::kNobody) allowed.Update(CheckSite(rules, call.request));
  if (!allowed.ok()) return Refuse(allowed);
  call.user = Identify(rules, call.request, absl::Now());
  if (call.user.role == Role::kViewer && route.role == Role::kOperator)
    return Refuse(403, absl::StrCat(call.user.name, " is a viewer, and only operators may do this"));
  if (call.user.role < route.role) {
    return Refuse(401, rules.tokens == nullptr ? "the request has no user from a proxy that this hub trusts"
                                               : "log in, or send the header 'Authorization: Bearer TOKEN'");
  }
  Answer answer = route.answer(call);
  return answer.ok() ? *std::move(answer) : Refuse(answer.status());
}

Response FindAndServe(const Routes& routes, const AccessRules& rules, const Request& request,
                      std::string_view& pattern) {
  std::span<const std::string> path = request.path;
  // A proxy may or may not take the prefix off.
  if (rules.url && !rules.url->prefix.empty()) {
    const std::vector<std::string>& prefix = rules.url->prefix;
    if (path.size() >= prefix.size() && std::ranges::equal(path.first(prefix.size()), prefix))
      path = path.subspan(prefix.size());
    if (path.empty()) return {.status = 308, .headers = {{"Location", prefix.back() + "/"}}};
  }
  Call call = {request};
  bool has_path = false;
  for (const Route& route : routes) {
    if (!Matches(route.pattern, path, call.names)) continue;
    has_path = true;
    if (route.method != request.method) continue;
    pattern = route.pattern;
    return Serve(route, rules, call);
  }
  return has_path ? Refuse(405, absl::StrCat("this path takes no ", request.method))
                  : Refuse(404, "there is no such path");
}

}  // namespace

int64_t Call::Number(std::string_view parameter, int64_t least, int64_t most, std::optional<int64_t> fallback) {
  if (!Has(parameter) && fallback) return *fallback;
  int64_t number = 0;
  if (absl::SimpleAtoi(request.Parameter(parameter), &number) && number >= least && number <= most) return number;
  status.Update(
      absl::InvalidArgumentError(absl::StrCat("'", parameter, "' must be a whole number from ", least, " to ", most)));
  return least;
}

Fields Call::Body() const {
  std::string body;
  const bool whole =
      request.read_body([&](std::string_view piece) { return body.append(piece).size() <= kMaxJsonBytes; });
  if (body.size() > kMaxJsonBytes)
    return Fields(absl::OutOfRangeError(absl::StrCat("the body is larger than ", kMaxJsonBytes >> 20, " MiB")));
  return Fields(whole ? std::string_view(body) : "");
}

void MakeAttachment(Response& response, std::string_view file_name) {
  std::string plain, encoded;
  for (const char c : file_name) {
    const bool safe = absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
    plain += safe ? c : '_';
    encoded += safe ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<unsigned char>(c));
  }
  response.headers.emplace_back("Content-Disposition",
                                absl::StrCat("attachment; filename=\"", plain, "\"; filename*=UTF-8''", encoded));
}

Response Dispatch(const Routes& routes, const AccessRules& rules, Metrics& metrics, const Request& request) {
  const absl::Time began = absl::Now();
  std::string_view pattern = "unknown";
  Response response = FindAndServe(routes, rules, request, pattern);
  // A browser asks for the icon again whenever the URL changes, as it does with each move on the timeline.
  const char* caching = pattern == "icon.svg" && response.status == 200 ? "max-age=86400" : "no-store";
  response.headers.insert(response.headers.end(), {{"Content-Security-Policy", std::string(kContentPolicy)},
                                                   {"X-Content-Type-Options", "nosniff"},
                                                   {"Cross-Origin-Resource-Policy", "same-origin"},
                                                   {"Referrer-Policy", "same-origin"},
                                                   {"Cache-Control", caching}});
  if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  const std::string route = absl::StrCat("route=\"/", pattern, "\"");
  metrics.Add(Metric::kRequests, absl::StrCat(route, ",status=\"", response.status, "\""));
  metrics.Observe(Metric::kRequestSeconds, route, absl::ToDoubleSeconds(absl::Now() - began));
  return response;
}

}  // namespace fleetprof::hub
