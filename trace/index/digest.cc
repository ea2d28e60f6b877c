// The file: the magic, the version, and then for each part its size, its CRC-32C and its bytes.
#include "trace/index/digest.h"

#include <algorithm>

#include "absl/crc/crc32c.h"
#include "trace/analysis/results_json.h"
#include "trace/analysis/steps.h"
#include "trace/index/codec.h"
#include "trace/index/format.h"
#include "trace/index/mapped_file.h"

namespace fleetprof::trace::lod {

// These are outside the unnamed namespace, where the codec would not find them.
template <typename C>
void Fields(C& codec, Kind& kind) {
  codec.Choice(kind, Kind::kCounter);
}
template <typename C>
void Fields(C& codec, TriggerKind& kind) {
  codec.Choice(kind, TriggerKind::kCrash);
}
template <typename C>
void Fields(C& codec, TimeRange& range) {
  codec(range.start, range.duration);
}
template <typename C>
void Fields(C& codec, Finding& finding) {
  codec(finding.id, finding.text, finding.evidence, finding.where, finding.subject, finding.weight);
}
template <typename C>
void Fields(C& codec, StepTime& step) {
  codec(step.start, step.duration, step.in_collectives, step.number);
}
template <typename C>
void Fields(C& codec, Whereabouts& whereabouts) {
  codec(whereabouts.is_stuck, whereabouts.place);
}
template <typename C>
void Fields(C& codec, Brief& brief) {
  codec(brief.findings, brief.steps, brief.whereabouts, brief.summary_json);
}
template <typename C>
void Fields(C& codec, NamedTime& named) {
  codec(named.name, named.time);
}
template <typename C>
void Fields(C& codec, KernelTime& row) {
  codec(row.name, row.kind, row.calls, row.total, row.min, row.max, row.launched_by);
}
template <typename C>
void Fields(C& codec, HostTime& row) {
  codec(row.name, row.kind, row.async, row.calls, row.self, row.total, row.device, row.longest);
}
template <typename C>
void Fields(C& codec, Tables& tables) {
  codec(tables.kernels, tables.host, tables.kernels_left_out, tables.host_left_out);
}
template <typename C>
void Fields(C& codec, Frame& frame) {
  codec(frame.parent, frame.name, frame.kind, frame.calls, frame.host, frame.device);
}
template <typename C>
void Fields(C& codec, Identity& identity) {
  codec(identity.host, identity.pid, identity.command, identity.job, identity.rank, identity.labels);
}
template <typename C>
void Fields(C& codec, Cost& cost) {
  codec(cost.name, cost.kind, cost.shape, cost.async, cost.calls, cost.self, cost.calls_in_steps, cost.own,
        cost.own_among_steps, cost.by_batch, cost.sample);
}
template <typename C>
void Fields(C& codec, CollectiveCall& call) {
  codec(call.end, call.time);
}
template <typename C>
void Fields(C& codec, CollectiveSeries& series) {
  codec(series.name, series.calls);
}
template <typename C>
void Fields(C& codec, Profile& profile) {
  codec(profile.name, profile.file, profile.identity, profile.epoch_unix_ns, profile.duration, profile.untraced,
        profile.untraced_among_steps, profile.step_starts, profile.step_times, profile.step_time_by_batch,
        profile.costs, profile.collectives, profile.has_unseen_collectives);
}
template <typename C>
void Fields(C& codec, Stall& stall) {
  codec(stall.name, stall.kind, stall.thread_id, stall.on_main_thread, stall.is_waiting, stall.unfinished, stall.time,
        stall.usual, stall.excess, stall.round_excess, stall.from, stall.until, stall.slice_start,
        stall.slice_duration);
}
template <typename C>
void Fields(C& codec, Trigger& trigger) {
  codec(trigger.id, trigger.kind, trigger.rule, trigger.name, trigger.thread_id, trigger.start_unix_ns,
        trigger.end_unix_ns, trigger.limit_ns, trigger.median_ns, trigger.from_unix_ns, trigger.until_unix_ns,
        trigger.suppressed, trigger.predecessor);
}
template <typename C>
void Fields(C& codec, Stalls& stalls) {
  codec(stalls.name, stalls.file, stalls.identity, stalls.begin, stalls.end, stalls.has_collectives, stalls.triggers,
        stalls.stalls, stalls.last);
}

namespace {

enum Part : uint8_t { kBriefs, kTables, kFlames, kProfilesByShape, kProfiles, kStalls };

constexpr size_t kMaxTableRows = 5000;
constexpr size_t kHeadBytes = sizeof(uint64_t) + sizeof(uint32_t);

std::string Header() {
  return std::string(kMagic.data(), kMagic.size()).append(reinterpret_cast<const char*>(&kVersion), sizeof kVersion);
}

template <typename T>
absl::Status AppendPart(DraftFile& file, std::vector<T>& items) {
  Codec<false> body, head;
  body(items);
  uint64_t size = body.output().size();
  auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(body.output()));
  head(size, checksum);
  file.Append(head.output()).IgnoreError();  // The next call fails in the same way.
  return file.Append(body.output());
}

template <typename T>
absl::StatusOr<std::vector<T>> DecodePart(std::string_view part) {
  uint64_t size = 0;
  uint32_t checksum = 0;
  std::vector<T> items;
  Codec<true> codec(part);
  codec(size, checksum);
  const bool intact = absl::ComputeCrc32c(part.substr(kHeadBytes)) == absl::crc32c_t{checksum};
  if (intact) codec(items);
  if (!intact || !codec.ok()) return absl::DataLossError("the run's index is damaged");
  return items;
}

// A collective counts for the step in which it ends.
std::vector<StepTime> MeasureSteps(const Symbols& symbols, const Process& process, const Profile& profile) {
  std::vector<StepTime> times;
  const Steps steps(symbols, process);
  for (const Step& step : steps.all())
    times.push_back({step.start - process.begin, step.duration, 0, steps.NumberOf(step)});
  for (const CollectiveSeries& series : profile.collectives) {
    for (const CollectiveCall& call : series.calls) {
      const int64_t end = call.end - process.begin;
      const auto after = std::ranges::lower_bound(times, end, {}, &StepTime::start);
      if (after == times.begin() || (after == times.end() && end > after[-1].start + after[-1].duration)) continue;
      after[-1].in_collectives = std::min(after[-1].duration, after[-1].in_collectives + call.time);
    }
  }
  return times;
}

template <typename Row>
std::vector<Row> TakeRows(std::vector<Row>& rows, uint64_t& left_out) {
  const size_t kept = std::min(rows.size(), kMaxTableRows);
  left_out += rows.size() - kept;
  rows.resize(kept);
  return std::exchange(rows, {});
}

}  // namespace

absl::Status WriteDigest(const Trace& trace, DraftFile& file) {
  std::vector<Brief> briefs;
  std::vector<Tables> tables;
  std::vector<Flame> flames;
  std::vector<Profile> by_shape, by_name;
  std::vector<Stalls> stalls;
  for (const Process& process : trace.processes) {
    stalls.push_back(FindStalls(trace.symbols, process));
    const Profile& profile = by_shape.emplace_back(MakeProfile(trace.symbols, process));
    const bool has_shapes = std::ranges::any_of(profile.costs, [](const Cost& cost) { return !cost.shape.empty(); });
    by_name.push_back(has_shapes ? MakeProfile(trace.symbols, process, /*by_shape=*/false) : profile);
    flames.push_back(MakeFlame(trace.symbols, process));
    Summary summary = Summarize(trace.symbols, process);
    Tables& rows = tables.emplace_back();
    rows.kernels = TakeRows(summary.kernels, rows.kernels_left_out);
    rows.host = TakeRows(summary.host, rows.host_left_out);
    summary.threads.clear();
    summary.thread_states.reset();
    summary.file.erase(0, summary.file.rfind('/') + 1);
    briefs.push_back(
        {summary.findings, MeasureSteps(trace.symbols, process, profile), summary.whereabouts, ToJsonText(summary)});
  }
  absl::Status status = file.Append(Header());
  status.Update(AppendPart(file, briefs));
  status.Update(AppendPart(file, tables));
  status.Update(AppendPart(file, flames));
  status.Update(AppendPart(file, by_shape));
  status.Update(AppendPart(file, by_name));
  status.Update(AppendPart(file, stalls));
  return status;
}

absl::StatusOr<Digest> Digest::Open(const std::filesystem::path& path) {
  absl::StatusOr<std::shared_ptr<const std::string_view>> bytes = MapFile(path);
  if (!bytes.ok()) return bytes.status();
  absl::Status damaged = absl::DataLossError(path.native() + " is no whole digest of this version");
  Digest digest;
  digest.bytes_ = *std::move(bytes);
  std::string_view rest = *digest.bytes_;
  if (!rest.starts_with(Header())) return damaged;
  rest.remove_prefix(Header().size());
  for (std::string_view& part : digest.parts_) {
    uint64_t size = 0;
    Codec<true> head(rest);
    head(size);
    if (rest.size() < kHeadBytes || size > rest.size() - kHeadBytes) return damaged;
    part = rest.substr(0, kHeadBytes + size);
    rest.remove_prefix(part.size());
  }
  return digest;
}

absl::StatusOr<std::vector<Brief>> Digest::Briefs() const { return DecodePart<Brief>(parts_[kBriefs]); }
absl::StatusOr<std::vector<Tables>> Digest::AllTables() const { return DecodePart<Tables>(parts_[kTables]); }
absl::StatusOr<std::vector<Flame>> Digest::Flames() const { return DecodePart<Flame>(parts_[kFlames]); }
absl::StatusOr<std::vector<Stalls>> Digest::AllStalls() const { return DecodePart<Stalls>(parts_[kStalls]); }
absl::StatusOr<std::vector<Profile>> Digest::Profiles(bool by_shape) const {
  return DecodePart<Profile>(parts_[by_shape ? kProfilesByShape : kProfiles]);
}

}  // namespace fleetprof::trace::lod
