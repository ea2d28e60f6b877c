#include "trace/checksum.h"

#include <random>
#include <string>

#include "absl/crc/crc32c.h"
#include "gtest/gtest.h"

namespace fleetprof::trace {
namespace {

TEST(ChecksumTest, GivesTheStandardsCheckValue) { EXPECT_EQ(Crc32c("123456789"), 0xE3069283); }

TEST(ChecksumTest, EqualsAbseilsAtEverySizeAndAlignment) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed,cert-*)
  std::string bytes((1 << 20) + 64, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  for (const size_t around : {0, 4080, 1 << 20}) {
    for (size_t more = 0; more < 48; ++more) {
      const std::string_view piece = std::string_view(bytes).substr(more % 7, around + more);
      EXPECT_EQ(Crc32c(piece), static_cast<uint32_t>(absl::ComputeCrc32c(piece))) << piece.size();
    }
  }
}

}  // namespace
}  // namespace fleetprof::trace
