// Makes text safe for Protobuf's strings and for JSON, whose readers refuse anything but UTF-8.
#ifndef FLEETPROF_TRACE_UTF8_H_
#define FLEETPROF_TRACE_UTF8_H_

#include <string>
#include <string_view>

namespace fleetprof::trace {

// Strict: overlong forms, surrogates and values past U+10FFFF are not UTF-8.
bool IsUtf8(std::string_view text);

// Replaces each byte that is not part of a valid character with U+FFFD, so the result may be three times as long.
std::string ToUtf8(std::string_view text);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_UTF8_H_
