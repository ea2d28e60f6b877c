#include "client/store/xml.h"

#include <array>
#include <cstdint>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace fleetprof::client {
namespace {

// What &name; stands for, or "".
std::string Resolve(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kNamed = {
      {{"amp", "&"}, {"lt", "<"}, {"gt", ">"}, {"quot", "\""}, {"apos", "'"}}};
  for (const auto& [known, text] : kNamed) {
    if (name == known) return std::string(text);
  }
  uint32_t code = 0;
  const bool numeric = absl::ConsumePrefix(&name, "#x")
                           ? absl::SimpleHexAtoi(name, &code)
                           : absl::ConsumePrefix(&name, "#") && absl::SimpleAtoi(name, &code);
  std::string utf8;
  return numeric && absl::CUnescape(absl::StrFormat("\\U%08x", code), &utf8) ? utf8 : "";
}

}  // namespace

std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name) {
  const std::string opening = absl::StrCat("<", name);
  const std::string closing = absl::StrCat("</", name, ">");
  std::vector<std::string_view> elements;
  for (size_t at = 0; (at = xml.find(opening)) != std::string_view::npos;) {
    xml.remove_prefix(at + opening.size());
    if (!xml.starts_with('>') && !xml.starts_with(' ')) continue;
    const size_t begin = xml.find('>');
    if (begin == std::string_view::npos) break;
    const bool is_empty = begin > 0 && xml[begin - 1] == '/';
    const size_t end = is_empty ? begin : xml.find(closing, begin);
    if (end == std::string_view::npos) break;
    if (!is_empty) elements.push_back(xml.substr(begin + 1, end - begin - 1));
    // No byte is in two elements, so neither the search nor the result can outgrow the text.
    xml.remove_prefix(end);
  }
  return elements;
}

std::string XmlText(std::string_view xml, std::string_view name) {
  const std::vector<std::string_view> elements = XmlElements(xml, name);
  std::string text;
  for (std::string_view rest = elements.empty() ? "" : elements.front(); !rest.empty();) {
    const size_t end = rest.starts_with('&') ? rest.substr(0, 12).find(';') : std::string_view::npos;
    const std::string meaning = end != std::string_view::npos ? Resolve(rest.substr(1, end - 1)) : "";
    text += meaning.empty() ? rest.substr(0, 1) : meaning;
    rest.remove_prefix(meaning.empty() ? 1 : end + 1);
  }
  return text;
}

std::string XmlEscape(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace fleetprof::client
