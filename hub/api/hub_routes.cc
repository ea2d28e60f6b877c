#include "hub/api/hub_routes.h"

#include "absl/time/clock.h"

// hub/page/embed.sh makes these. Each ends with a zero byte.
extern "C" const char fleetprof_page_index_html[], fleetprof_page_app_js[], fleetprof_page_app_css[],
    fleetprof_page_icon_svg[];

namespace fleetprof::hub {
namespace {

Route FixedText(std::string_view path, const char* type, const char* text) {
  return {"GET", path, Role::kNobody, [=](Call&) { return Response{.type = type, .body = text}; }};
}

Response WithCookie(std::string cookie) { return {.body = "{}", .headers = {{"Set-Cookie", std::move(cookie)}}}; }

Answer LogIn(const AccessRules& rules, Call& call) {
  Fields body = call.Body();
  const std::string token = body.Text("token").value_or("");
  if (absl::Status valid = body.Finish(); !valid.ok()) return valid;
  std::optional<std::string> cookie = BeginSession(rules, token, absl::Now());
  if (!cookie) return absl::UnauthenticatedError("this hub has no such token");
  return WithCookie(*std::move(cookie));
}

Answer ListJournal(Journal& journal, Call& call) {
  const auto limit = static_cast<size_t>(call.Number("limit", 1, 10'000, 200));
  if (!call.status.ok()) return call.status;
  const absl::StatusOr<Json> entries = journal.Newest(limit);
  if (!entries.ok()) return entries.status();
  return Reply(Json::Object({{"entries", *entries}}));
}

}  // namespace

void AddHubRoutes(const AccessRules& rules, Json settings, Metrics& metrics, Journal& journal, Routes& routes) {
  routes.push_back(FixedText("", "text/html; charset=utf-8", fleetprof_page_index_html));
  routes.push_back(FixedText("app.js", "text/javascript; charset=utf-8", fleetprof_page_app_js));
  routes.push_back(FixedText("app.css", "text/css; charset=utf-8", fleetprof_page_app_css));
  routes.push_back(FixedText("icon.svg", "image/svg+xml", fleetprof_page_icon_svg));
  routes.push_back(FixedText("healthz", "text/plain", "ok\n"));
  routes.push_back({"GET", "metrics", Role::kViewer,
                    [&](Call&) { return Response{.type = "text/plain; version=0.0.4", .body = metrics.Text()}; }});
  routes.push_back({"GET", "api/session", Role::kNobody, [&rules, settings = std::move(settings)](Call& call) {
                      return Reply(Json::Object({{"user", call.user.name},
                                                 {"role", RoleName(call.user.role)},
                                                 {"takes_tokens", rules.tokens != nullptr},
                                                 {"hub", call.user.role == Role::kNobody ? Json() : settings}}));
                    }});
  routes.push_back({"POST", "api/session", Role::kNobody, std::bind_front(LogIn, std::cref(rules))});
  routes.push_back({"DELETE", "api/session", Role::kNobody, [&](Call&) { return WithCookie(EndSession(rules)); }});
  routes.push_back({"GET", "api/journal", Role::kViewer, std::bind_front(ListJournal, std::ref(journal))});
}

}  // namespace fleetprof::hub
