// JSON that is written as it is built. It compiles in a fraction of the time of a library's tree.
//
//   Json::Object({{"name", run.name}, {"files", Json::List(run.files, Describe)}, {"rank", maybe_rank}}).text()
#ifndef FLEETPROF_HUB_HTTP_JSON_H_
#define FLEETPROF_HUB_HTTP_JSON_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fleetprof::hub {

class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor): values become JSON where they stand in a list of members.
  Json(std::nullptr_t = nullptr) : text_("null") {}
  Json(std::string_view text);  // Bytes that are not UTF-8 become U+FFFD.
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(double value);  // Null unless it is finite.
  template <std::integral Number>
  Json(Number value) : text_(std::to_string(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  Json(const std::vector<std::string>& texts) : Json(List(texts)) {}
  Json(const std::map<std::string, std::string>& members);
  // NOLINTEND(google-explicit-constructor)

  static Json Object(std::initializer_list<std::pair<std::string_view, Json>> members);
  static Json Array(std::initializer_list<Json> items = {});
  template <typename Items, typename Describer = std::identity>
  static Json List(const Items& items, Describer describe = {}) {
    Json list = Array();
    for (const auto& item : items) list.Add(std::invoke(describe, item));
    return list;
  }
  // `text` must be JSON already.
  static Json Raw(std::string text);

  // To an array, and to an object.
  Json& Add(const Json& item);
  Json& Add(std::string_view key, const Json& value);

  const std::string& text() const& { return text_; }
  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HTTP_JSON_H_
