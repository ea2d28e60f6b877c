// The target `ring`: the file that a dead process left.
//
// The file is mostly padding, so an input has only what counts, in pieces: the numbers of the header, the report, and
// the start of each chunk.

#include <cstring>

#include "agent/ring/recovery.h"
#include "agent/ring/ring_file.h"
#include "tests/fuzz/recordings.h"
#include "tests/fuzz/target.h"
#include "trace/report_json.h"

namespace fleetprof::fuzz {
namespace {

using agent::RingHeader;
namespace chunk = agent::chunk;

struct Numbers {
  uint32_t version = RingHeader::kVersion;
  uint32_t current = 1;
  uint32_t sources = 3;
  uint32_t step_scope_size = 0;
  agent::Anchor opened = kOpened;
  agent::Anchor now = kClosed;
  uint64_t overwritten_ticks = 0;
  uint64_t lost_ticks = 0;
  uint64_t device_buffers = 0;
  uint64_t report_overstated_by = 0;
  uint32_t is_spool = 0;
  uint32_t bytes_cut_off = 0;
  uint64_t last_ns = INT64_MAX;  // What the user asks for.
};

std::string FileOf(const Numbers& numbers, std::string_view report, std::span<const std::string_view> chunks) {
  const auto header = std::make_unique<RingHeader>(RingHeader{RingHeader::kMagic,
                                                              numbers.version,
                                                              numbers.current,
                                                              numbers.sources,
                                                              numbers.step_scope_size,
                                                              numbers.opened,
                                                              {"step"}});
  header->run[0] = numbers.is_spool != 0 ? 'r' : 0;
  RingHeader::State& state = header->states[numbers.current % 2];
  state = {numbers.now, numbers.overwritten_ticks, numbers.lost_ticks, numbers.device_buffers};
  state.report_size = report.copy(state.report.data(), state.report.size()) + numbers.report_overstated_by;
  std::string file = BytesOf(*header);
  file.resize((1 + chunks.size()) * chunk::kBytes);
  for (size_t i = 0; i < chunks.size(); ++i) chunks[i].copy(&file[(1 + i) * chunk::kBytes], chunk::kBytes);
  file.resize(file.size() - numbers.bytes_cut_off % chunk::kBytes);
  return file;
}

bool Run(std::string_view input) {
  Numbers numbers;
  TakeStruct(input, numbers);
  const std::vector<std::string_view> pieces = Pieces(input);
  const std::filesystem::path file =
      WriteScratch("rings/dead.ring", FileOf(numbers, pieces[0], std::span(pieces).subspan(1)));
  FUZZ_CHECK(agent::ListDeadRings(Scratch()).size() == 1);
  const absl::StatusOr<agent::Recovered> ring =
      agent::LoadRing(file, std::max<int64_t>(static_cast<int64_t>(numbers.last_ns), 1));
  FUZZ_CHECK(ring.ok() == agent::PeekAtRing(file).ok(), ring.status().message());
  if (!ring.ok()) return MustNameACause(ring.status()), false;
  FUZZ_CHECK(ring->report.start_unix_ns <= ring->report.stop_unix_ns && ring->open_ranges.size() <= 32);
  CheckExport(*ring->recording, {}, ring->report);
  return true;
}

std::string Seed(const Numbers& numbers, const std::vector<std::string>& chunks) {
  std::string report = trace::ToJsonText({.sources = {{"annotations"}, {"torch"}}, .triggers = {{}}});
  // The chunks begin at multiples of 8, where mutations look for numbers.
  report.resize(chunk::Align(report.size()), ' ');
  std::string seed = BytesOf(numbers) + report;
  for (const std::string& bytes : chunks) seed.append(kBreak).append(bytes);
  return seed;
}

std::vector<std::string> Seeds() {
  using agent::EventKind;
  using agent::Role;
  const std::string marked = SampleChunk(EventKind::kStep, Role::kPlain);
  const std::string inferred = SampleChunk(EventKind::kScope, Role::kOptimizerStep);
  const std::string device_buffer = BytesOf(std::array<uint32_t, 2>{chunk::kBufferFormat, 64});
  return {Seed({}, {marked}), Seed({.overwritten_ticks = 1'050'000, .last_ns = 950'000}, {inferred, inferred}),
          Seed({.step_scope_size = 4, .lost_ticks = 1'100'000, .is_spool = 1},
               {SampleChunk(EventKind::kScope, Role::kModuleStep), device_buffer, ""})};
}

}  // namespace

const Target kRing = {"ring", Spelling::kStructs, Seeds, Run};

}  // namespace fleetprof::fuzz
