#include "trace/model/wording.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace fleetprof::trace {

std::string FormatCount(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string FormatCount(uint64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return absl::StrCat("1 ", noun);
  return absl::StrCat(FormatCount(count), " ", plural.empty() ? absl::StrCat(noun, "s") : std::string(plural));
}

std::string FormatDuration(double nanoseconds) {
  const auto in = [&](double unit, std::string_view name) {
    const double size = std::abs(nanoseconds / unit);
    return absl::StrFormat("%.*f %s", size < 9.995 ? 2 : size < 99.95 ? 1 : 0, nanoseconds / unit, name);
  };
  const double size = std::abs(nanoseconds);
  if (size < 999.5) return absl::StrFormat("%.0f ns", nanoseconds);
  if (size < 999.5e3) return in(1e3, "us");
  if (size < 999.5e6) return in(1e6, "ms");
  if (size < 120e9) return in(1e9, "s");
  return size < 7200e9 ? in(60e9, "min") : in(3600e9, "h");
}

std::string FormatShare(double share) {
  const double size = std::abs(share);
  const bool needs_tenths = (size > 0 && size < 0.0995) || (size > 0.99 && size < 1);
  return absl::StrFormat("%.*f%%", needs_tenths ? 1 : 0, 100 * share);
}

std::string ShortName(std::string_view name) {
  constexpr size_t kMaxBytes = 69;
  if (name.size() <= kMaxBytes) return std::string(name);
  std::string text = absl::StrReplaceAll(absl::StripPrefix(name, "void "),
                                         {{"(anonymous namespace)::", ""}, {"at::native::", ""}, {"std::", ""}});
  size_t end = std::min(kMaxBytes, text.size());
  // In "folder/file.py(12): function" the best comes last.
  if (text.find(".py(") != std::string::npos && end < text.size()) {
    size_t begin = text.size() - end;
    while ((text[begin] & 0xC0) == 0x80) ++begin;
    return absl::StrCat("...", text.substr(begin));
  }
  if (end == text.size()) return text;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return absl::StrCat(text.substr(0, end), "...");
}

}  // namespace fleetprof::trace
