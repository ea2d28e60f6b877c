#include "hub/http/json.h"

#include <array>
#include <charconv>
#include <cmath>

#include "trace/model/json_text.h"
#include "trace/utf8.h"

namespace fleetprof::hub {
namespace {

// Takes off the closing bracket, and makes room for one more entry.
void Reopen(std::string& text) {
  text.pop_back();
  if (text.size() > 1) text += ',';
}

}  // namespace

Json::Json(std::string_view text) {
  trace::IsUtf8(text) ? trace::AppendJsonString(text_, text) : trace::AppendJsonString(text_, trace::ToUtf8(text));
}

Json::Json(double value) : text_("null") {
  std::array<char, 32> digits{};
  if (std::isfinite(value)) text_.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

Json::Json(const std::map<std::string, std::string>& members) : text_("{}") {
  for (const auto& [key, value] : members) Add(key, value);
}

Json Json::Object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json object = Raw("{}");
  for (const auto& [key, value] : members) object.Add(key, value);
  return object;
}

Json Json::Array(std::initializer_list<Json> items) {
  Json array = Raw("[]");
  for (const Json& item : items) array.Add(item);
  return array;
}

Json Json::Raw(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

Json& Json::Add(const Json& item) {
  Reopen(text_);
  text_.append(item.text_) += ']';
  return *this;
}

Json& Json::Add(std::string_view key, const Json& value) {
  Reopen(text_);
  text_.append(Json(key).text_).append(":").append(value.text_) += '}';
  return *this;
}

}  // namespace fleetprof::hub
