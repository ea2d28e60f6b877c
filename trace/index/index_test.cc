// Checks the index against the trace that it was made from, on random tracks that nest, overlap and come in bursts.
#include "trace/index/index.h"

#include <fstream>
#include <random>
#include <set>
#include <tuple>

#include "absl/crc/crc32c.h"
#include "gtest/gtest.h"
#include "trace/index/digest.h"
#include "trace/index/queries.h"
#include "trace/index/writer.h"
#include "trace/model/process_builder.h"
#include "trace/test_folder.h"
#include "trace/test_memory.h"

namespace fleetprof::trace::lod {
namespace {

constexpr int kCalls = 6000;

class IndexTest : public testing::Test {
 protected:
  void SetUp() override {
    ProcessBuilder builder(&trace_.symbols);
    const uint32_t thread = builder.AddTrack({.id = 1, .name = "main"});
    const uint32_t stream = builder.AddTrack({.kind = TrackKind::kStream, .id = 7, .device = 0});
    const uint32_t queue = builder.AddTrack({.kind = TrackKind::kAsync, .id = 2});
    const uint32_t counters = builder.AddTrack({.kind = TrackKind::kCounters});
    std::mt19937 random(1);
    const auto draw = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    int64_t now = -5000;
    for (uint64_t call = 1; call <= kCalls; ++call) {
      now += call % 500 == 0 ? 1'000'000 : 100 * draw(2) + 100;
      const Arg arg = {trace_.symbols.Intern("call"), Arg::kUint, call};
      builder.Add(thread, {now, 90 + draw(40), LabelOf("Op" + std::to_string(draw(9)), Kind::kOperator)});
      builder.Add(thread, {now + 10, 20, LabelOf("launch", Kind::kRuntime), call});
      builder.Add(stream, {now + 50, draw(400), LabelOf(call % 2500 == 0 ? "rare" : "gemm", Kind::kKernel), call,
                           trace_.symbols.AddArgs({&arg, 1})});
      builder.Add(queue, {now, 30'000, LabelOf("wait", Kind::kScope)});
      builder.Add(counters,
                  {now, 0, LabelOf("depth", Kind::kCounter), std::bit_cast<uint64_t>(call == 77 ? 9.0 : 1.0)});
    }
    trace_.processes.push_back(*std::move(builder).Finish());
    Save(path_, WriteIndex);
    index_ = *Index::Open(path_);
  }

  LabelId LabelOf(const std::string& name, Kind kind) {
    return trace_.symbols.Intern(Label{.name = trace_.symbols.Intern(name), .kind = kind});
  }

  void Save(const std::filesystem::path& path, absl::Status (*write)(const Trace&, DraftFile&)) {
    DraftFile file;
    ASSERT_TRUE(file.Open(path).ok() && write(trace_, file).ok() && file.Publish(path).ok());
    file.Keep();
  }

  const ProcessRecord& process() const { return index_.processes()[0]; }
  const TrackRecord& TrackOf(TrackStyle style) const {
    return *std::ranges::find(index_.tracks(), style, &TrackRecord::style);
  }
  std::vector<Placed> AllSlices() const {
    std::vector<Placed> all;
    while (const std::optional<Placed> slice = index_.Find(all.size())) all.push_back(*slice);
    return all;
  }

  TestFolder folder_;
  std::filesystem::path path_ = folder_.path() / "timeline";
  Trace trace_;
  Index index_;
};

TEST_F(IndexTest, HasEveryEventOnceWithItsSelfTimeAndHidesNone) {
  using Facts = std::tuple<int64_t, int64_t, int64_t, std::string_view>;
  std::multiset<Facts> given, indexed;
  for (const Track& track : trace_.processes[0].tracks) {
    const Column<int64_t> self = SelfTimes(track);
    for (uint32_t i = 0; track.kind != TrackKind::kCounters && i < track.size(); ++i)
      given.emplace(track.start[i], track.duration[i], self[i], trace_.symbols.name(track.label[i]));
  }
  for (const Placed& at : AllSlices()) {
    const uint64_t position = at.id - at.row->first_slice;
    indexed.emplace(at.slice->start, at.slice->duration, index_.SelfTime(*at.row, position), index_.name(*at.slice));
    ASSERT_TRUE(position == 0 || at.slice[-1].end() <= at.slice->start);
  }
  EXPECT_TRUE(given == indexed);
  // About 200 of the ranges are open at once.
  EXPECT_LT(TrackOf(TrackStyle::kAsync).row_count, 300);
}

TEST_F(IndexTest, APictureAccountsForEverySliceInAtMostTwoNodesAPixel) {
  for (const int64_t pixel : {1, 70, 3000, 100'000, 50'000'000}) {
    for (const RowRecord& row : index_.rows(TrackOf(TrackStyle::kStream))) {
      const std::span<const Slice> slices = index_.slices(row);
      const int64_t from = slices[slices.size() / 3].start, to = from + 200 * pixel;
      std::vector<bool> drawn(slices.size());
      int nodes = 0;
      index_.TreeOf(row).Draw(from, to, pixel, [&](const SliceNode& node, uint64_t first) {
        ++nodes;
        SliceNode sum = SliceNode::Of(slices[first]);
        for (uint64_t i = first + 1; i < first + node.count; ++i) sum.Absorb(SliceNode::Of(slices[i]));
        EXPECT_EQ(std::tie(node.start, node.end, node.busy, node.label),
                  std::tie(sum.start, sum.end, sum.busy, sum.label));
        EXPECT_TRUE(node.count == 1 || node.end - node.start <= 2 * pixel);
        std::fill_n(drawn.begin() + static_cast<ptrdiff_t>(first), node.count, true);
      });
      EXPECT_LE(nodes, 2 * 202);
      for (size_t i = 0; i < slices.size(); ++i)
        ASSERT_TRUE(drawn[i] || slices[i].end() < from || slices[i].start > to);
    }
  }
}

TEST_F(IndexTest, ACountersSpikeShowsFromAfar) {
  int spikes = 0;
  index_.TreeOf(TrackOf(TrackStyle::kCounter)).Draw(-10'000, INT32_MAX, 1'000'000, [&](const SampleNode& node, auto) {
    spikes += node.max == 9;
  });
  EXPECT_EQ(spikes, 1);
}

TEST_F(IndexTest, AKernelLeadsToItsLaunchAndAnOperatorToItsKernel) {
  const Placed kernel = *LongestNamed(index_, process(), "rare");
  const auto args = index_.Args(*kernel.slice);
  ASSERT_EQ(args.size(), 1);
  EXPECT_TRUE(args[0].second == "2500" || args[0].second == "5000");
  const auto arrows = ArrowsOf(index_, kernel, 10);
  ASSERT_EQ(arrows.size(), 1);
  EXPECT_EQ(arrows[0].first.slice->start, kernel.slice->start - 40);
  const Placed op = Enclosing(index_, arrows[0].first).back();
  EXPECT_EQ(op.slice->start, kernel.slice->start - 50);
  EXPECT_EQ(ArrowsOf(index_, op, 10).at(0).second.id, kernel.id);
  EXPECT_EQ(SliceAt(index_, *op.row, op.slice->start - 5, 5)->id, op.id);
  EXPECT_FALSE(SliceAt(index_, *op.row, op.slice->start - 5, 4));
}

TEST_F(IndexTest, ASearchVisitsEveryMatchInOrderBothWays) {
  // A wait starts with each operator, so equal starts are among them.
  for (const std::string_view text : {"RARE", "op3", "a"}) {
    std::set<Search::Position> expected;
    for (const Placed& at : AllSlices()) {
      if (strcasestr(std::string(index_.name(*at.slice)).c_str(), std::string(text).c_str()))
        expected.emplace(at.slice->start, at.id);
    }
    const Search search(index_, text);
    EXPECT_EQ(search.count(), expected.size());
    std::vector<Search::Position> some(expected.begin(), expected.end());
    some.resize(std::min<size_t>(some.size(), 60));
    EXPECT_FALSE(search.Previous(process(), some[0], INT64_MIN));
    EXPECT_FALSE(search.Next(process(), *expected.rbegin(), INT64_MAX));
    for (size_t i = 1; i < some.size(); ++i) {
      EXPECT_EQ(search.Next(process(), some[i - 1], INT64_MAX)->id, some[i].second);
      EXPECT_EQ(search.Previous(process(), some[i], INT64_MIN)->id, some[i - 1].second);
    }
  }
}

TEST_F(IndexTest, TotalsCountWhatOverlapsTheRange) {
  TotalsByName totals;
  AddTotals(index_, index_.tracks(), 20'000, 3'000'000, totals);
  Totals expected;
  for (const Placed& at : AllSlices()) {
    if (index_.name(*at.slice) == "gemm" && at.slice->end() > 20'000 && at.slice->start < 3'000'000)
      expected.Add({1, static_cast<double>(at.slice->duration)});
  }
  const Totals& gemm = totals[{"gemm", Kind::kKernel}];
  EXPECT_GT(gemm.calls, 1000);
  EXPECT_EQ(std::tie(gemm.calls, gemm.total), std::tie(expected.calls, expected.total));
}

TEST_F(IndexTest, ADigestGivesBackTheAnalysesAndNoticesDamage) {
  const std::filesystem::path path = folder_.path() / "digest";
  Save(path, WriteDigest);
  const Summary summary = Summarize(trace_.symbols, trace_.processes[0]);
  const Digest digest = *Digest::Open(path);
  EXPECT_EQ(digest.Briefs()->at(0).findings.at(0).text, summary.findings.at(0).text);
  EXPECT_EQ(digest.AllTables()->at(0).kernels.at(0).total, summary.kernels.at(0).total);
  EXPECT_EQ(digest.Profiles(false)->at(0).costs.at(0).sample,
            MakeProfile(trace_.symbols, trace_.processes[0]).costs.at(0).sample);
  const std::vector<Flame> twice(2, digest.Flames()->at(0));
  EXPECT_EQ(MergeFlames(twice).size(), twice[0].size());
  EXPECT_EQ(MergeFlames(twice)[0].device, 2.0 * static_cast<double>(summary.device_work));

  std::fstream(path, std::ios::in | std::ios::out).seekp(60).put('\xFF');
  EXPECT_TRUE(absl::IsDataLoss(Digest::Open(path)->Briefs().status()));
}

TEST_F(IndexTest, RefusesAFileThatIsCutShortOrOfAnotherVersion) {
  const std::string whole = Contents(path_);
  std::string newer = whole;
  ++newer[whole.size() - sizeof(Trailer) + offsetof(Trailer, version)];
  for (const std::string& bytes : {whole.substr(0, whole.size() - 8), whole.substr(4096), newer, std::string()}) {
    std::ofstream(folder_.path() / "other") << bytes;
    EXPECT_TRUE(absl::IsDataLoss(Index::Open(folder_.path() / "other").status()));
    EXPECT_TRUE(absl::IsDataLoss(Digest::Open(folder_.path() / "other").status()));
  }
}

TEST_F(IndexTest, RefusesTablesThatContradictEachOtherOrTheFilesSize) {
  const std::string whole = Contents(path_);
  const size_t trailer_at = whole.size() - sizeof(Trailer);
  const auto trailer = *reinterpret_cast<const Trailer*>(&whole[trailer_at]);
  const MemoryCap cap(64 << 20);
  for (const auto& [at, value] : std::initializer_list<std::pair<size_t, uint64_t>>{
           {trailer_at + offsetof(Trailer, labels) + 8, uint64_t{1} << 60},
           {trailer.processes.offset + offsetof(ProcessRecord, begin), uint64_t{1} << 63},
           {trailer.processes.offset + offsetof(ProcessRecord, track_count), 1},
           {trailer.rows.offset + offsetof(RowRecord, first_slice), uint64_t{1} << 32}}) {  // Its track, in truth.
    std::ofstream(folder_.path() / "other")
        << std::string(whole).replace(at, 8, reinterpret_cast<const char*>(&value), 8);
    EXPECT_TRUE(absl::IsDataLoss(Index::Open(folder_.path() / "other").status())) << at;
  }
}

TEST_F(IndexTest, TheSliceNearestToATimeIsInItsRowHoweverFarTheReach) {
  const RowRecord& row = index_.rows(TrackOf(TrackStyle::kThread))[0];
  const Slice& first = index_.slices(row)[0];
  EXPECT_EQ(SliceAt(index_, row, first.start - INT64_MAX / 2, INT64_MAX)->slice, &first);
  EXPECT_FALSE(SliceAt(index_, RowRecord{}, 0, INT64_MAX));
}

TEST(DigestTest, RefusesCountsAndKindsThatOnlyItsChecksumVouchesFor) {
  const TestFolder folder;
  const auto bytes_of = [](auto value) { return std::string(reinterpret_cast<const char*>(&value), sizeof value); };
  const auto open_with = [&](const std::string& part) {
    std::ofstream file(folder.path() / "digest");
    file << bytes_of(kMagic) << bytes_of(kVersion);
    for (int i = 0; i < 6; ++i) file << bytes_of(part.size()) << bytes_of(absl::ComputeCrc32c(part)) << part;
    file.close();
    return Digest::Open(folder.path() / "digest").value();
  };
  const MemoryCap cap(64 << 20);
  EXPECT_TRUE(
      absl::IsDataLoss(open_with(bytes_of(uint64_t{1} << 20) + std::string(1 << 20, '\xFF')).Profiles(true).status()));
  const std::string one = bytes_of(uint64_t{1});
  const auto flame_of = [&](char kind) { return one + one + std::string(12, 0) + kind + std::string(24, 0); };
  EXPECT_EQ(open_with(flame_of(1)).Flames().value()[0][0].kind, Kind::kStep);
  EXPECT_TRUE(absl::IsDataLoss(open_with(flame_of(99)).Flames().status()));
}

}  // namespace
}  // namespace fleetprof::trace::lod
