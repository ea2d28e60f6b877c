// Measures JSON text before a library makes a tree of it. A tree takes up to a hundred times the memory of its text,
// and copying one recurses.

#ifndef FLEETPROF_TRACE_JSON_SIZE_H_
#define FLEETPROF_TRACE_JSON_SIZE_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace fleetprof::trace {

inline constexpr int kDeepestJson = 16;

// A callback for the parser, which leaves out what lies deeper.
inline constexpr auto kPruneJson = [](int depth, auto /*event*/, auto& /*value*/) { return depth < kDeepestJson; };

// INVALID_ARGUMENT if the text nests deeper than any of our own formats, or has too many values. Whether it is JSON at
// all is left to the parser.
inline absl::Status CheckJsonSize(std::string_view text, size_t most_values) {
  ptrdiff_t depth = 0;
  size_t values = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (quoted) {
      at += c == '\\' ? 1 : 0;
      continue;
    }
    const bool opens = c == '[' || c == '{';
    depth += opens ? 1 : c == ']' || c == '}' ? -1 : 0;
    values += opens || c == ',' ? 1 : 0;
    if (depth > kDeepestJson)
      return absl::InvalidArgumentError(absl::StrCat("it nests more than ", kDeepestJson, " deep"));
    if (values > most_values)
      return absl::InvalidArgumentError(absl::StrCat("it has more than ", most_values, " values"));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_JSON_SIZE_H_
