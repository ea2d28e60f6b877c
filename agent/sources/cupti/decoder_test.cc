#include "agent/sources/cupti/decoder.h"

#include <cstring>

#include "gtest/gtest.h"

namespace fleetprof::agent::cupti {
namespace {

CUptiResult OnlyRecord(uint8_t* buffer, size_t /*size*/, CUpti_Activity** record) {
  if (*record != nullptr) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(buffer);
  return CUPTI_SUCCESS;
}

// The name of a record that has a value beyond any enum at `offset`, or "" if it is left out.
std::string NameWithUnknown(CUpti_ActivityKind kind, size_t offset) {
  constexpr uint32_t kUnknown = 0xA0000000;
  alignas(8) std::array<char, 256> buffer{};
  std::memcpy(buffer.data(), &kind, sizeof kind);
  std::memcpy(buffer.data() + offset, &kUnknown, sizeof kUnknown);
  const std::unique_ptr<DeviceDecoder> decoder = MakeDecoder({.next_record = OnlyRecord}, true);
  std::string name;
  EXPECT_TRUE(decoder->Decode(
      buffer, [&](const DeviceRecord& record) { name = decoder->Name(record.work.kind, record.work.name_key); }));
  return name;
}

TEST(DecoderTest, ReadsValuesThatItsHeaderDoesNotKnow) {
  EXPECT_EQ(NameWithUnknown(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, offsetof(CUpti_ActivitySynchronization, type)),
            "Synchronisation");
  EXPECT_EQ(NameWithUnknown(CUPTI_ACTIVITY_KIND_OVERHEAD, offsetof(CUpti_ActivityOverhead, overheadKind)),
            "Overhead of kind 2684354560");
  EXPECT_EQ(NameWithUnknown(CUPTI_ACTIVITY_KIND_INVALID, offsetof(CUpti_Activity, kind)), "");
}

}  // namespace
}  // namespace fleetprof::agent::cupti
