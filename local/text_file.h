// Reads the small text files that people bring: keys, certificates, tokens and settings.
#ifndef FLEETPROF_LOCAL_TEXT_FILE_H_
#define FLEETPROF_LOCAL_TEXT_FILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace fleetprof::local {

// The text in UTF-8, with no byte-order mark or no-break space and with "\n" at the ends of lines, whatever saved it. A
// file may have `max_mib`. A pipe, such as a shell's <(command), is read only if `may_wait`. Errors name the file and
// the cause.
absl::StatusOr<std::string> ReadTextFile(const std::string& path, bool may_wait = true, size_t max_mib = 1);

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_TEXT_FILE_H_
