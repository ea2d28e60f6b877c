// The target `index`: an input is a timeline's index or a digest, as in the hub's cache. A digest's checksums are
// mended.

#include "trace/index/index.h"

#include <cstring>

#include "absl/crc/crc32c.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/traces.h"
#include "trace/index/digest.h"
#include "trace/index/queries.h"

namespace fleetprof::fuzz {
namespace {

namespace lod = trace::lod;

// Damage may give wrong answers, but each must be a slice of the file.
void Inspect(const lod::Index& index, const std::optional<lod::Placed>& at) {
  if (!at) return;
  const std::span<const lod::Slice> slices = index.slices(*at->row);
  FUZZ_CHECK(at->slice >= slices.data() && at->slice < slices.data() + slices.size());
  FUZZ_CHECK(at->depth < at->track->row_count && at->row == &index.rows(*at->track)[at->depth]);
  FUZZ_CHECK(!KindName(index.label(at->slice->label).kind).empty());
}

void AskOfRow(const lod::Index& index, const lod::ProcessRecord& process, const lod::RowRecord& row) {
  for (const int64_t pixels : {1, 1000}) {
    index.TreeOf(row).Draw(process.begin, process.end, (process.end - process.begin) / pixels + 1,
                           [&](const lod::SliceNode&, uint64_t first) { FUZZ_CHECK(first < row.slices.count); });
  }
  for (const int64_t time : {process.begin, process.end}) Inspect(index, SliceAt(index, row, time, INT64_MAX));
  for (uint64_t position = 0; position < std::min<uint64_t>(row.slices.count, 3); ++position) {
    const lod::Placed at = index.Place(row, position);
    Inspect(index, index.Find(at.id));
    FUZZ_CHECK(index.StepNumber(row, position) != lod::kNoNumber);
    index.SelfTime(row, position);
    index.Args(*at.slice);
    for (const lod::Placed& around : Enclosing(index, at)) Inspect(index, around);
    const std::vector<std::pair<lod::Placed, lod::Placed>> arrows = ArrowsOf(index, at, 5);
    FUZZ_CHECK(arrows.size() <= 5);
    for (const auto& [from, to] : arrows) Inspect(index, from), Inspect(index, to);
    Inspect(index, SliceWithTimes(index, process, at.slice->start, at.slice->duration));
    if (position == 0) Inspect(index, LongestNamed(index, process, std::string(index.name(*at.slice))));
  }
}

absl::Status ReadIndex(std::string_view input) {
  const absl::StatusOr<lod::Index> index = lod::Index::Open(WriteScratch("index", input));
  if (!index.ok()) return index.status();
  const lod::Search search(*index, "e");
  for (const lod::ProcessRecord& process : index->processes()) {
    Inspect(*index, search.Next(process, {process.begin, -1}, process.end));
    Inspect(*index, search.Previous(process, {process.end, 0}, process.begin));
    lod::TotalsByName totals;
    AddTotals(*index, index->tracks(process), process.begin, process.end, totals);
    for (const lod::TrackRecord& track : index->tracks(process)) {
      FUZZ_CHECK(std::string(index->text(track.name)).size() < input.size());
      index->TreeOf(track).Draw(process.begin, process.end, 1000, [&](const lod::SampleNode&, uint64_t first) {
        FUZZ_CHECK(first < track.samples.count);
      });
      for (const lod::RowRecord& row : index->rows(track)) AskOfRow(*index, process, row);
    }
  }
  return absl::OkStatus();
}

// After the magic and the version, each part has its size, its CRC-32C and its bytes.
std::string WithChecksums(std::string digest) {
  uint64_t size = 0;
  for (size_t at = 16; at + 12 <= digest.size(); at += 12 + size) {
    std::memcpy(&size, &digest[at], sizeof size);
    if (size > digest.size() - at - 12) break;
    const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(std::string_view(digest).substr(at + 12, size)));
    std::memcpy(&digest[at + 8], &checksum, sizeof checksum);
  }
  return digest;
}

absl::Status ReadDigest(std::string_view input) {
  const absl::StatusOr<lod::Digest> digest =
      lod::Digest::Open(WriteScratch("digest", WithChecksums(std::string(input))));
  if (!digest.ok()) return digest.status();
  absl::Status status = digest->Briefs().status();
  const auto each = [&](const auto& part, auto check) {
    status.Update(part.status());
    if (part.ok()) std::ranges::for_each(*part, check);
  };
  const auto check_kinds = [](const auto& rows) {
    for (const auto& row : rows) FUZZ_CHECK(row.kind <= trace::Kind::kCounter);
  };
  each(digest->AllTables(), [&](const lod::Tables& tables) { check_kinds(tables.kernels), check_kinds(tables.host); });
  each(digest->Flames(), [&](const trace::Flame& flame) { check_kinds(trace::MergeFlames({&flame, 1})); });
  for (const bool by_shape : {false, true})
    each(digest->Profiles(by_shape), [&](const trace::Profile& profile) { check_kinds(profile.costs); });
  each(digest->AllStalls(), [&](const trace::Stalls& stalls) {
    check_kinds(stalls.stalls);
    for (const trace::Trigger& trigger : stalls.triggers) FUZZ_CHECK(trigger.kind <= trace::TriggerKind::kCrash);
  });
  return status;
}

bool Run(std::string_view input) {
  const bool is_digest = input.starts_with({lod::kMagic.data(), lod::kMagic.size()});
  const absl::Status read = is_digest ? ReadDigest(input) : ReadIndex(input);
  // After any other error, the hub would not make the file again.
  FUZZ_CHECK(read.ok() || absl::IsDataLoss(read), read.ToString());
  return read.ok();
}

std::vector<std::string> Seeds() {
  std::vector<std::string> traces = SampleTraces();
  // A row and a counter that are long enough for a tree of two levels.
  std::string& many = traces.emplace_back("[");
  for (int i = 10; i < 30; ++i) {
    for (const char* phase : {"X", "C"})
      many +=
          std::string(R"({"name":"e","dur":1,"args":{"v":1},"ph":")") + phase + R"(","ts":)" + std::to_string(i) + "},";
  }
  std::vector<std::string> seeds;
  for (const std::string& json : traces) {
    trace::Trace trace;
    MustSucceed(ReadAndCheck(json, trace));
    seeds.push_back(IndexOf(trace));
    seeds.push_back(DigestOf(trace));
  }
  return seeds;
}

}  // namespace

const Target kIndex = {"index", Spelling::kStructs, Seeds, Run};

}  // namespace fleetprof::fuzz
