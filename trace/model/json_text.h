// Writes JSON piece by piece, for output too large to build as a tree.
#ifndef FLEETPROF_TRACE_MODEL_JSON_TEXT_H_
#define FLEETPROF_TRACE_MODEL_JSON_TEXT_H_

#include <string>
#include <string_view>

#include "trace/model/symbols.h"

namespace fleetprof::trace {

// `text` must be UTF-8. Whatever a terminal would obey is escaped.
void AppendJsonString(std::string& out, std::string_view text);

// JSON has no infinity and no NaN, so those become strings.
void AppendJsonDouble(std::string& out, double value);

// Writes "KEY":VALUE for each argument, with commas between and no braces around.
void AppendJsonMembers(std::string& out, const Symbols& symbols, std::span<const Arg> args);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_JSON_TEXT_H_
