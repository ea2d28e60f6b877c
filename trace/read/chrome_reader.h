// Reads Chrome's JSON format, PyTorch's variety included, one event at a time.
#ifndef FLEETPROF_TRACE_READ_CHROME_READER_H_
#define FLEETPROF_TRACE_READ_CHROME_READER_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/model/trace.h"
#include "trace/read/input.h"
#include "trace/read/options.h"

namespace fleetprof::trace {

// Whether data that begins with `head` is JSON. An XSpace may begin with "\n{" too.
bool LooksLikeJson(std::string_view head);

// Errors give the offset and the cause, and leave naming the file to the caller. INVALID_ARGUMENT is for JSON that is
// no trace at all.
absl::StatusOr<std::vector<Process>> ReadChrome(Input& input, std::string_view file, const ReadOptions& options,
                                                Symbols& symbols);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_CHROME_READER_H_
