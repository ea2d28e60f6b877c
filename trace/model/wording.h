// Numbers as they stand in a sentence.
#ifndef FLEETPROF_TRACE_MODEL_WORDING_H_
#define FLEETPROF_TRACE_MODEL_WORDING_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace fleetprof::trace {

// "1,234,567".
std::string FormatCount(uint64_t count);

// "1 event", "1,200 events". The plural is the noun with an s, unless it is given.
std::string FormatCount(uint64_t count, std::string_view noun, std::string_view plural = "");

// About three digits and a unit: "740 ns", "12.5 ms", "2.00 s", "10.0 min".
std::string FormatDuration(double nanoseconds);
inline std::string Time(int64_t nanoseconds) { return FormatDuration(static_cast<double>(nanoseconds)); }

// "41%" for 0.41, and "0.4%" for 0.004.
std::string FormatShare(double share);

// A kernel's or an operator's name, cut to what fits in a sentence, without its return type and usual namespaces.
std::string ShortName(std::string_view name);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_WORDING_H_
