// The target `device`: buffers of a device's records, from decoding to the exported trace.
//
// An input has the readings of the vendor's clock, and then buffers in pieces. They are CUPTI's, or else those that
// DeviceLog writes for Level Zero, OpenCL and the plug-ins.

#include <cstring>

#include "agent/device/device_log.h"
#include "agent/sources/cupti/decoder.h"
#include "tests/fuzz/recordings.h"
#include "tests/fuzz/target.h"

namespace fleetprof::fuzz {
namespace {

using agent::WorkKind;

constexpr uint64_t kVendorOpened = 5'000'000;

struct Head {
  uint64_t is_cupti = 0;
  // On the vendor's clock, at the opening, half way and at the close.
  std::array<uint64_t, 3> readings = {kVendorOpened, kVendorOpened + 500'000, kVendorOpened + 1'000'000};
  // Two readings of the clock of device 1, each with the vendor's.
  std::array<std::array<uint64_t, 2>, 2> ties = {{{100, kVendorOpened}, {50'000'100, kVendorOpened + 50'000'009}}};
};

// CUPTI's records have no length, and the library steps over them. Here each has the room of the largest.
constexpr size_t kStride = (sizeof(CUpti_ActivityKernel9) + 7) / 8 * 8;

CUptiResult NextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  const size_t at = *record == nullptr ? 0 : reinterpret_cast<uint8_t*>(*record) - buffer + kStride;
  if (at == size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  if (size - at < kStride || agent::chunk::Load<uint32_t>(reinterpret_cast<char*>(buffer + at)) > 63)
    return CUPTI_ERROR_INVALID_KIND;
  *record = reinterpret_cast<CUpti_Activity*>(buffer + at);
  return CUPTI_SUCCESS;
}

CUptiResult CallbackName(CUpti_CallbackDomain, uint32_t id, const char** name) {
  *name = std::array{"cudaLaunchKernel_v7000", "cuMemAlloc_v2", "_v"}[id % 3];
  return id < 100 ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

// Addresses are the library's to get right. A kernel's name is one of ours, or on no page at all.
void MendCuptiBuffer(std::span<char> buffer) {
  for (; buffer.size() >= kStride; buffer = buffer.subspan(kStride)) {
    const auto kind = agent::chunk::Load<uint32_t>(buffer.data());
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      char* const name = buffer.data() + offsetof(CUpti_ActivityKernel9, name);
      agent::chunk::Store(name, std::array<const char*, 4>{"_Z4gemmPfi", "relu", "\xFF", nullptr}[*name & 3]);
    } else if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD) {
      agent::chunk::Store<void*>(buffer.data() + offsetof(CUpti_ActivityOverhead3, overheadData), nullptr);
    }
  }
}

std::unique_ptr<agent::DeviceDecoder> DecoderFor(const Head& head) {
  static agent::Recorder recorder(agent::Clock::Best());
  agent::DeviceLog log(recorder, SourceId::kCupti, 1e-4);
  log.Open();
  for (const auto& [device_ns, ns] : head.ties) log.Tie(1, device_ns, ns);
  const agent::cupti::Library library = {
      .version = agent::cupti::kCuda13_0, .callback_name = CallbackName, .next_record = NextRecord};
  std::unique_ptr<agent::DeviceDecoder> decoder = head.is_cupti != 0 ? MakeDecoder(library, true) : log.Decoder();
  decoder->clocks = {{}};
  for (size_t i = 0; i < head.readings.size(); ++i)
    decoder->clocks[0].Add({head.readings[i], kOpened.ticks + i * 500'000}, static_cast<int64_t>(i) * 2'000'000'000);
  decoder->devices[0] = {.warp_threads = 32, .max_threads = 2048, .max_blocks = 32, .registers = 65536};
  return decoder;
}

bool Run(std::string_view input) {
  Head head;
  TakeStruct(input, head);
  static const std::string kHostChunk = SampleChunk(agent::EventKind::kStep, agent::Role::kPlain);
  std::string host_chunk = kHostChunk;
  agent::Snapshot snapshot = {.sources = 0xFFFF, .opened = kOpened, .closed = kClosed, .stop_ticks = kClosed.ticks};
  snapshot.chunks.push_back({host_chunk.data(), static_cast<uint32_t>(host_chunk.size())});
  const std::unique_ptr<agent::DeviceDecoder> decoder = DecoderFor(head);
  std::deque<std::vector<char>> buffers;
  uint64_t records = 0;
  bool is_whole = true;
  for (const std::string_view piece : Pieces(input)) {
    const std::span<char> buffer = buffers.emplace_back(piece.begin(), piece.end());
    if (head.is_cupti != 0) MendCuptiBuffer(buffer);
    is_whole &= decoder->Decode(buffer, [&](const agent::DeviceRecord&) { ++records; });
    snapshot.buffers.push_back({SourceId::kCupti, kOpened.ticks, buffer});
  }
  const agent::Recording recording(std::move(snapshot), "");
  const agent::Activity activity = DecodeActivity(recording, SourceId::kCupti, *decoder, [] {});
  FUZZ_CHECK(activity.counts.delivered + activity.counts.rejected <= records);
  FUZZ_CHECK(activity.counts.dropped.has_value() == is_whole && (is_whole || !activity.notes.empty()));
  for (const agent::Activity::Track& track : activity.tracks)
    FUZZ_CHECK(std::ranges::is_sorted(track.entries, {}, &agent::Activity::Entry::start));
  CheckExport(recording, {&activity, 1}, {});
  return is_whole && activity.counts.delivered > 0;
}

template <typename Record>
std::string CuptiRecord(CUpti_ActivityKind kind, uint64_t start, Record record = {}) {
  static_assert(sizeof record <= kStride);
  record.kind = kind;
  record.start = kVendorOpened + start;
  record.end = record.start + 4000;
  if constexpr (requires { record.correlationId; }) record.correlationId = 1;
  return BytesOf(record).append(kStride - sizeof record, '\0');
}

std::string CuptiSeed() {
  CUpti_ActivityKernel9 kernel{};
  kernel.blockX = kernel.blockY = kernel.blockZ = kernel.registersPerThread = 8;
  CUpti_ActivityAPI call{};
  call.threadId = kSampleThread;
  return BytesOf(Head{.is_cupti = 1}) + CuptiRecord(CUPTI_ACTIVITY_KIND_RUNTIME, 32'000, call) +
         CuptiRecord(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 40'000, kernel) +
         CuptiRecord<CUpti_ActivityMemcpy5>(CUPTI_ACTIVITY_KIND_MEMCPY, 42'000) + std::string(kBreak) +
         CuptiRecord<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, 50'000) +
         CuptiRecord<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, 1'200'000) +
         CuptiRecord<CUpti_ActivitySynchronization>(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, 60'000) +
         CuptiRecord<CUpti_ActivityOverhead>(CUPTI_ACTIVITY_KIND_OVERHEAD, 70'000);
}

std::string LogSeed() {
  agent::Recorder recorder(agent::Clock::Best());
  std::unique_ptr<agent::Window> window = recorder.Open(agent::Bit(SourceId::kCupti), 1 << 20).value();
  agent::RecordCache cache(recorder, SourceId::kCupti);
  cache.Open();
  uint64_t start = kVendorOpened + 30'000;
  for (const WorkKind kind : {WorkKind::kCall, WorkKind::kKernel, WorkKind::kCopy, WorkKind::kFill, WorkKind::kBarrier,
                              WorkKind::kSync, WorkKind::kOverhead}) {
    start += 3000;
    cache.Append({{.block = {8, 8, 1}, .queue = kSampleThread, .kind = kind}, start, start + 4000, 1},
                 agent::WorkName("_Z4gemmIfEvPT_i"));
  }
  cache.Append({{.device = 1}, 40'000, 45'000, 1}, agent::WorkName("on a clock of its own"));
  cache.Close();
  const agent::Recording recording(std::move(window), "");
  const std::span<char> bytes = recording.snapshot().buffers.at(0).bytes;
  return BytesOf(Head{}).append(bytes.begin(), bytes.end());
}

std::vector<std::string> Seeds() { return {CuptiSeed(), LogSeed()}; }

}  // namespace

const Target kDevice = {"device", Spelling::kStructs, Seeds, Run};

}  // namespace fleetprof::fuzz
