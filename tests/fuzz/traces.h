// Traces for the targets that need one, and the checks of a trace that has been read.

#ifndef FLEETPROF_TESTS_FUZZ_TRACES_H_
#define FLEETPROF_TESTS_FUZZ_TRACES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "trace/model/trace.h"

namespace fleetprof::fuzz {

// Chrome JSON that between them has each phase, header field and kind of event that the reader knows. The first is
// PyTorch's, with steps, launches and a device.
std::vector<std::string> SampleTraces();

// Reads the bytes as a file, with their arguments. Checks the error, or else all that the model promises.
absl::Status ReadAndCheck(std::string_view bytes, trace::Trace& trace);

uint64_t EventCount(const trace::Trace& trace);

// The files that the hub makes of a trace.
std::string IndexOf(const trace::Trace& trace);
std::string DigestOf(const trace::Trace& trace);

}  // namespace fleetprof::fuzz

#endif  // FLEETPROF_TESTS_FUZZ_TRACES_H_
