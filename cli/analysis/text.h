// The pieces of which the reports are made.
#ifndef FLEETPROF_CLI_ANALYSIS_TEXT_H_
#define FLEETPROF_CLI_ANALYSIS_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/model/wording.h"

namespace fleetprof::cli {

// Of a table's column of names. --json has them whole.
inline constexpr size_t kNameWidth = 72;

using trace::Time;

// "41%", or "-" if there is no whole.
std::string Share(int64_t part, int64_t whole);

// Prints an empty line and the heading.
void PrintHeading(std::string_view heading);

// Prints `text` after `lead`, in lines that fit 120 columns and are indented as far as `lead` is long.
void PrintParagraph(std::string_view lead, std::string_view text);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_TEXT_H_
