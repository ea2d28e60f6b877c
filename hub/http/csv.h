// A table for a spreadsheet, in which no text can become a formula.
#ifndef FLEETPROF_HUB_HTTP_CSV_H_
#define FLEETPROF_HUB_HTTP_CSV_H_

#include <string>
#include <string_view>

namespace fleetprof::hub {

// Quoted. If a spreadsheet would compute the text, an apostrophe goes before it.
inline std::string CsvText(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  const bool computed = first != text.npos && std::string_view("=+-@").find(text[first]) != text.npos;
  std::string cell = computed ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell += '"';
}

// Tells Excel that the text is UTF-8.
inline constexpr std::string_view kCsvStart = "\xEF\xBB\xBF";

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HTTP_CSV_H_
