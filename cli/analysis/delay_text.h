// Prints what made a run's triggers fire.
#ifndef FLEETPROF_CLI_ANALYSIS_DELAY_TEXT_H_
#define FLEETPROF_CLI_ANALYSIS_DELAY_TEXT_H_

#include <span>

#include "cli/analysis/text.h"
#include "cli/output.h"
#include "trace/analysis/delays.h"

namespace fleetprof::cli {

// Each is followed by an empty line.
inline void PrintDelays(std::span<const trace::Delay> delays) {
  for (const trace::Delay& delay : delays) {
    PrintParagraph("", delay.text);
    PrintParagraph("  ", delay.evidence);
    PrintLine();
  }
}

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_DELAY_TEXT_H_
