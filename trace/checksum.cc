#include "trace/checksum.h"

#include "absl/crc/crc32c.h"
#include "local/processor.h"

namespace fleetprof::trace {

uint32_t Crc32c(std::string_view bytes) {
  // Joining the thirds costs about as much as this many bytes do.
  constexpr size_t kLeastBytes = 4096;
  absl::crc32c_t crc{0};
  if (bytes.size() >= kLeastBytes && processor::HasCrc32c()) {
    const size_t words = bytes.size() / 3 / sizeof(uint64_t);
    const size_t third_bytes = words * sizeof(uint64_t);
    for (const uint32_t third : processor::Crc32cOfThirds(&bytes.front(), words)) {
      crc = absl::ConcatCrc32c(crc, absl::crc32c_t{third}, third_bytes);
    }
    bytes.remove_prefix(3 * third_bytes);
  }
  return static_cast<uint32_t>(absl::ExtendCrc32c(crc, bytes));
}

}  // namespace fleetprof::trace
