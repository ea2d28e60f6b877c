#include "cli/analysis/text.h"

#include "absl/strings/str_split.h"
#include "cli/output.h"
#include "trace/model/wording.h"

namespace fleetprof::cli {

std::string Share(int64_t part, int64_t whole) {
  return whole == 0 ? "-" : trace::FormatShare(static_cast<double>(part) / static_cast<double>(whole));
}

void PrintHeading(std::string_view heading) {
  PrintLine();
  PrintLine(heading);
}

void PrintParagraph(std::string_view lead, std::string_view text) {
  constexpr size_t kWidth = 120;
  std::string line(lead);
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    if (line.size() > lead.size() && line.size() + 1 + word.size() > kWidth) {
      PrintLine(line);
      line.assign(lead.size(), ' ');
    }
    line.append(line.size() > lead.size() ? " " : "").append(word);
  }
  PrintLine(line);
}

}  // namespace fleetprof::cli
