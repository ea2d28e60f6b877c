#include "client/saver.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/download.h"
#include "trace/model/wording.h"
#include "trace/threads_report.h"

namespace fleetprof::client {
namespace {

using trace::Outcome;

// XPlane counts picoseconds in 64 bits, which last 106 days. A start this far from the others' is a wrong clock.
constexpr absl::Duration kFarthestEpoch = absl::Hours(24);

// Each has a thread and some megabytes of buffers, and they compete for one disk.
constexpr size_t kDownloads = 16;
constexpr size_t kRecords = 32;

// A cap is split evenly, so with many streams the last large trace would crawl.
constexpr size_t kDownloadsUnderCap = 4;

// The few whose traces are fetched read their clocks before thousands of records keep the client busy.
constexpr absl::Duration kHeadStart = absl::Milliseconds(150);

size_t DownloadLimit(const SaveOptions& options) {
  return std::min(options.pace.parallel, options.bytes_per_second != 0 ? kDownloadsUnderCap : kDownloads);
}

// A silent download makes way for another, unless it holds a share of a cap.
absl::Duration LapseOfDownloads(const SaveOptions& options) {
  return options.bytes_per_second != 0 ? absl::InfiniteDuration() : absl::Seconds(2);
}

std::string FileName(const Result& result) {
  if (result.report) return trace::TraceName(result.report->identity);
  return result.process.agent ? trace::TraceName(result.process.status.identity) : result.process.name;
}

absl::Status Commit(Result& result, trace::TraceWriter& writer, trace::TargetRecord record) {
  absl::StatusOr<trace::TargetRecord> committed = writer.Commit(std::move(record));
  if (!committed.ok()) return committed.status();
  result.record = *std::move(committed);
  return absl::OkStatus();
}

}  // namespace

Saver::Saver(Crew& crew, const SaveOptions& options, const trace::RunFolder& run)
    : crew_(crew),
      options_(options),
      run_(run),
      running_(crew.members().size()),
      summarised_(crew.loop(), options.pace.patience),
      outliers_left_(options.max_outliers),
      downloads_(crew.loop(), DownloadLimit(options), LapseOfDownloads(options)),
      records_(crew.loop(), kRecords),
      may_download_(running_) {
  if (!options.summary_only) return;
  summarised_.Expect(running_);
  crew.loop().Spawn(Compare());
}

std::optional<int64_t> Saver::EpochFor(int64_t start_unix_ns) const {
  const absl::Duration after = absl::Nanoseconds(start_unix_ns) - absl::Nanoseconds(epoch_unix_ns_);
  if (after < absl::ZeroDuration() || after > kFarthestEpoch) return std::nullopt;
  return epoch_unix_ns_;
}

trace::TargetRecord Saver::RecordOf(const Member& member, Outcome outcome) const {
  trace::TargetRecord record{.target = member.process.endpoint,
                             .outcome = outcome,
                             .error = std::string(member.error.message()),
                             .report = member.report,
                             .session_id = member.session ? member.session->id : "",
                             .shard = member.session && shard_.empty() ? member.session->memo.shard : shard_,
                             .clock = member.clock};
  if (const auto summary = summaries_.find(&member); summary != summaries_.end()) {
    record.summary = summary->second.digest;
    record.finding = summary->second.verdict.value_or(Verdict()).finding;
  }
  return record;
}

absl::Status Saver::SaveWhole(Member& member, std::string_view xspace, Outcome outcome) const {
  trace::TraceWriter writer(run_, FileName(member));
  absl::Status saved;
  if (!xspace.empty()) {
    saved = writer.BeginPart();
    if (saved.ok()) saved = writer.Append(xspace);
  }
  if (!saved.ok()) return saved;
  return Commit(member, writer,
                {.target = member.process.endpoint, .outcome = outcome, .shard = shard_, .clock = member.clock});
}

Task<> Saver::Compare() {
  co_await summarised_.AwaitAll();
  // In the caller's order, so that ties are broken the same way each time.
  std::vector<Candidate> candidates;
  candidates.reserve(summaries_.size());
  for (const auto& [member, summary] : summaries_) candidates.push_back({&*member->report, &summary.digest});
  std::vector<Verdict> verdicts = JudgePeers(candidates, options_.max_outliers);
  auto verdict = verdicts.begin();
  for (auto& [member, summary] : summaries_) {
    if (verdict->is_outlier && verdict->fetch && outliers_left_ > 0) --outliers_left_;
    summary.verdict = std::move(*verdict++);
  }
  compared_.request_stop();
}

// Returns whether to fetch the whole trace.
Task<bool> Saver::Summarize(Member& member) {
  {
    const Crew::Turn turn = co_await crew_.TakeTurn(member);
    summarised_.NoteProgress();
    const Calls calls = crew_.CallsTo(member);
    absl::StatusOr<trace::Digest> digest = co_await calls.Summarize(member.session->id);
    summarised_.Arrive(digest.ok());
    if (!digest.ok()) {
      FailAfterStart(member, digest.status());
      co_return false;
    }
    summaries_[&member].digest = *std::move(digest);
  }
  co_await crew_.loop().Until(compared_.get_token());
  std::optional<Verdict>& verdict = summaries_[&member].verdict;
  if (!verdict) {
    verdict = {.is_outlier = true, .fetch = outliers_left_ > 0, .finding = "it answered long after its peers"};
    if (verdict->fetch) --outliers_left_;
  }
  if (!verdict->fetch) co_await crew_.loop().Until(crew_.loop().Now() + kHeadStart);
  co_return verdict->fetch;
}

Task<> Saver::CorrectClock(Member& member, bool hurry) {
  const Crew::Turn turn = co_await crew_.TakeTurn(member);
  const std::optional<ClockFit> fit = co_await crew_.clock().Correct(member.process, *member.report, hurry);
  if (!fit) {
    member.warnings.emplace_back("Its clock could not be read, so its times are not corrected.");
    co_return;
  }
  member.clock = fit->correction;
  if (fit->step_ns != 0) {
    member.warnings.push_back(absl::StrCat("Its clock was set ", fit->step_ns > 0 ? "forward" : "back", " by ",
                                           trace::FormatDuration(static_cast<double>(std::abs(fit->step_ns))),
                                           " around the capture, so its trace may be off by as much."));
  }
}

Task<> Saver::Fetch(Member& member, trace::TargetRecord record) {
  const Turns::Turn turn = co_await downloads_.Take();
  const AgentClient& agent = *member.process.agent;
  const int64_t offset = member.clock ? member.clock->offset_ns : 0;
  // Shares only grow as members finish, so those in use never add up to more than the cap.
  const Encoding encoding{
      .epoch_unix_ns = EpochFor(member.report->start_unix_ns + offset).value_or(0),
      .max_part_bytes = options_.max_part_bytes,
      .compress = options_.always_compress || options_.bytes_per_second != 0 || !agent.channel().same_machine(),
      .clock = member.clock,
      .labels = member.process.labels,
      .bytes_per_second = options_.bytes_per_second / std::min(DownloadLimit(options_), may_download_)};
  crew_.Announce(member, Stage::kSaving);
  uint64_t bytes = 0;
  const std::function<void(uint64_t)> on_written = [&](uint64_t piece) {
    turn.NoteProgress();
    crew_.Announce(member, Stage::kSaving, bytes += piece);
    if (options_.on_progress) options_.on_progress(written_ += piece);
  };
  const std::function<void()> download = [&] {
    trace::TraceWriter writer(run_, FileName(member));
    absl::Status saved = Download(agent, member.session->id, encoding, writer, on_written, options_.cancel);
    if (saved.ok()) saved = Commit(member, writer, std::move(record));
    if (!saved.ok()) FailAfterStart(member, saved);
  };
  co_await crew_.loop().OnThread(download);
}

Task<> Saver::Record(Member& member, trace::TargetRecord record) {
  const Turns::Turn turn = co_await records_.Take();
  const bool failed = !member.error.ok();
  absl::Status saved;
  const std::function<void()> write = [&] {
    // A failure leaves the process's own name free for a later `collect`.
    trace::TraceWriter writer(run_, FileName(member) + (failed ? ".failed" : ""));
    saved = Commit(member, writer, std::move(record));
  };
  co_await crew_.loop().OnThread(write);
  if (saved.ok()) co_return;
  if (!failed) co_return FailAfterStart(member, saved);
  member.warnings.push_back(absl::StrCat("The run has no record of this failure: ", saved.message(), "."));
}

Task<> Saver::Release(Member& member) {
  const Crew::Turn turn = co_await crew_.TakeTurn(member);
  const Calls calls(crew_.loop(), *member.process.agent);
  const absl::Status released = co_await calls.Release(member.session->id);
  if (released.ok() || absl::IsNotFound(released)) co_return;
  member.warnings.push_back(absl::StrCat("The trace is saved, but the agent may still hold its copy, so that the ",
                                         "next capture needs --force: ", released.message()));
}

Task<> Saver::Save(Member& member) {
  const bool stopped = member.report && member.error.ok() && !member.left_out;
  const bool empty = stopped && member.report->delivered() == 0;
  any_events_ |= (stopped && !empty) || (member.record && member.record->outcome == Outcome::kSaved);
  if (--running_ == 0 || any_events_) events_known_.request_stop();

  const bool unsaved = stopped && !member.record;
  const bool summarise = options_.summary_only && unsaved && !empty;
  if (options_.summary_only && !summarise) summarised_.Arrive(false);
  bool fetch = unsaved;
  if (summarise) fetch = co_await Summarize(member);
  if (unsaved && member.error.ok()) co_await CorrectClock(member, /*hurry=*/!fetch);
  if (empty && fetch) {
    co_await crew_.loop().Until(events_known_.get_token());
    // Its trace says why it is empty. Of a large fleet, one such is enough.
    // But the rank that a hung job waits for may be merely asleep, and only its trace says where.
    const bool is_rank =
        member.report->identity.rank && (!options_.summary_only || empty_ranks_++ < options_.max_outliers);
    fetch = !any_events_ || is_rank || trace::MayHang(*member.report);
    any_events_ |= options_.summary_only;
  }
  if (unsaved && member.error.ok() && crew_.cancelled()) FailAfterStart(member, absl::CancelledError("cancelled."));

  const Outcome outcome = empty ? Outcome::kEmpty : fetch ? Outcome::kSaved : Outcome::kSummarised;
  if (fetch && member.error.ok()) co_await Fetch(member, RecordOf(member, outcome));
  --may_download_;
  if (unsaved && !fetch && member.error.ok()) co_await Record(member, RecordOf(member, outcome));
  summaries_.erase(&member);
  if (stopped && member.error.ok() && options_.release) co_await Release(member);
}

void Saver::RecordFailures(bool only_with_session) {
  const auto counts = [&](const Member& member) { return !member.left_out && (member.session || !only_with_session); };
  const auto succeeded = [](const Member& member) { return !member.left_out && member.error.ok(); };
  if (shard_.empty() && std::ranges::none_of(crew_.members(), succeeded)) return run_.RemoveIfEmpty();
  for (Member& member : crew_.members()) {
    if (counts(member) && !succeeded(member)) crew_.loop().Spawn(Record(member, RecordOf(member, Outcome::kFailed)));
  }
  crew_.loop().Run();
}

}  // namespace fleetprof::client
