#include "trace/read/chrome_events.h"

#include <algorithm>
#include <bit>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "trace/model/chrome_names.h"
#include "trace/model/classify.h"
#include "trace/model/wording.h"
#include "trace/read/limits.h"
#include "trace/report_json.h"
#include "trace/threads_json.h"
#include "trace/utf8.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {
namespace {

constexpr int kMicroToNano = 3;

absl::Status BadNumber(std::string_view field, const JsonValue& value) {
  if (!value) return absl::DataLossError(absl::StrCat("an event has no \"", field, "\""));
  return absl::DataLossError(absl::StrCat("an event's \"", field, "\" is ", value.raw.substr(0, 40), ", which is ",
                                          JsonDouble(value) ? "out of range for microseconds" : "not a number"));
}

std::optional<int64_t> ReadTime(const JsonValue& value) {
  const std::optional<int64_t> time = JsonScaled(value, kMicroToNano);
  return time && std::abs(*time) <= kMaxTime ? time : std::nullopt;
}

uint64_t ReadUnsigned(const JsonValue& value) {
  uint64_t number = 0;
  return absl::SimpleAtoi(value.raw, &number) ? number : static_cast<uint64_t>(JsonScaled(value).value_or(0));
}

// The 7 of "stream 7".
int64_t TrailingNumber(std::string_view text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text.substr(text.find_last_not_of("0123456789") + 1), &number) ? number : 0;
}

// A file's warnings go to its first process. The others may be read without it, and there may be very many.
std::string InBrief(const std::vector<std::string>& warnings) {
  constexpr size_t kMostBytes = 400;
  return absl::StrCat(
      "in its file: ", ToUtf8(std::string_view(warnings.front()).substr(0, kMostBytes)),
      warnings.size() > 1 ? absl::StrCat(", and ", FormatCount(warnings.size() - 1, "more warning")) : "");
}

}  // namespace

JsonValue ChromeEvent::Argument(std::string_view key) const {
  const auto found = std::ranges::find(args, key, [](const JsonMember& member) { return member.key.raw; });
  return found == args.end() ? JsonValue{} : found->value;
}

ChromeEvents::Id ChromeEvents::ReadId(const JsonValue& value) {
  if (!value) return {0, 0};
  if (const std::optional<int64_t> number = JsonScaled(value)) return {*number, 0};
  const StringId text = Intern(value);
  return {TrailingNumber(symbols_.text(text)), text};
}

std::string ChromeEvents::IdText(Id id) const {
  return id.second != 0 ? std::string(symbols_.text(id.second)) : absl::StrCat(id.first);
}

ArgsId ChromeEvents::ReadArgs(const ChromeEvent& event) {
  if (!options_.args) return 0;
  args_.clear();
  for (const auto& [key, value] : event.args) {
    Arg& arg = args_.emplace_back(Arg{.key = Intern(key)});
    if (value.type == JsonValue::kString) {
      arg = {arg.key, Arg::kString, Intern(value)};
    } else if (value.type != JsonValue::kNumber) {
      scratch_.clear();
      AppendCanonicalJson(scratch_, value);
      arg = {arg.key, Arg::kJson, symbols_.Intern(scratch_)};
    } else if (int64_t whole = 0; absl::SimpleAtoi(value.raw, &whole)) {
      arg.bits = static_cast<uint64_t>(whole);
    } else if (absl::SimpleAtoi(value.raw, &arg.bits)) {
      arg.type = Arg::kUint;
    } else {
      arg = {arg.key, Arg::kDouble, std::bit_cast<uint64_t>(JsonDouble(value).value_or(0))};
    }
  }
  return symbols_.AddArgs(args_);
}

LabelId ChromeEvents::ReadLabel(const ChromeEvent& event, const Thread& thread, bool instant, uint64_t& id) {
  const StringId name = Intern(event.name);
  const StringId category = Intern(event.category);
  const auto [plain, added] = plain_labels_.try_emplace({name, category});
  if (added) {
    const Kind kind = RefineKind(KindOfCategory(symbols_.text(category)).value_or(Kind::kScope), symbols_.text(name));
    plain->second = symbols_.Intern(Label{.name = name, .category = category, .kind = kind});
  }
  Label label = symbols_.label(plain->second);
  label.instant = instant;
  std::optional<Kind> stated;
  std::optional<int64_t> step_number;
  for (const auto& [key, value] : event.args) {
    if (key.raw == chrome::kCorrelation) {
      id = ReadUnsigned(value);
    } else if (key.raw == xplane::kKind) {
      stated = KindFromName(value.raw);
    } else if (key.raw == xplane::kStepNumber) {
      step_number = JsonScaled(value);
    } else if (key.raw == xplane::kIsRoot && label.kind == Kind::kScope && JsonScaled(value).value_or(0) > 0) {
      label.kind = Kind::kStep;
    } else if (key.raw == xplane::kUnfinished) {
      label.unfinished = JsonScaled(value) == 1;
    } else if (key.raw == xplane::kStepInferred) {
      steps_inferred_from_ = Text(value);
    } else if (key.raw == xplane::kOperator) {
      label.op = Intern(value);
    } else if (options_.shapes &&
               (key.raw == chrome::kInputShapes || key.raw == chrome::kGrid || key.raw == chrome::kBytes)) {
      label.shape = Intern(value);
    }
  }
  if (stated && *stated != Kind::kCounter) label.kind = *stated;
  if (thread.stated_kind == TrackKind::kMarkers || (instant && event.scope.raw == "g")) label.kind = Kind::kMarker;
  if (label.kind == Kind::kStep) {
    if (!step_number) step_number = SplitStepName(symbols_.text(name)).number;
    id = step_number ? static_cast<uint64_t>(*step_number) + 1 : 0;
  }
  return label == symbols_.label(plain->second) ? plain->second : symbols_.Intern(label);
}

uint32_t ChromeEvents::FindTrack(Thread& thread, TrackKind kind, const ChromeEvent& event) {
  uint32_t& index = thread.tracks[static_cast<size_t>(kind)];
  if (index != kNoEvent) return index;
  index = static_cast<uint32_t>(tracks_.size());
  tracks_.emplace_back().kind = kind;
  owners_.push_back(&thread);
  if (kind == TrackKind::kStream) {
    std::optional<int64_t>& device = groups_[thread.pid].device;
    // PyTorch's pid is the device's number, but tools that merge files change it.
    tracks_.back().device = JsonScaled(event.Argument(chrome::kDevice)).value_or(thread.pid.first);
    if (!device) device = tracks_.back().device;
  }
  return index;
}

EventRef ChromeEvents::AddRange(Thread& thread, const ChromeEvent& event, int64_t time, int64_t duration, bool async) {
  Event added = {.start = time, .duration = duration, .args = ReadArgs(event)};
  const bool instant = std::string_view("iInR").find(event.phase.raw[0]) != std::string_view::npos;
  added.label = ReadLabel(event, thread, instant, added.id);
  const Kind kind = symbols_.label(added.label).kind;
  const TrackKind track_kind = IsDeviceWork(kind)                                 ? TrackKind::kStream
                               : kind == Kind::kMarker                            ? TrackKind::kMarkers
                               : async || thread.stated_kind == TrackKind::kAsync ? TrackKind::kAsync
                                                                                  : TrackKind::kThread;
  const uint32_t track = FindTrack(thread, track_kind, event);
  ProcessBuilder::Append(tracks_[track], added);
  ++events_;
  return {track, tracks_[track].size() - 1};
}

absl::Status ChromeEvents::AddCounters(Thread& thread, const ChromeEvent& event, int64_t time) {
  const std::string name(Text(event.name));
  if (name.size() > kMaxTitleBytes && event.args.size() > 1) return TitleTooLong("the name of a group of counters");
  for (const auto& [key, value] : event.args) {
    const std::optional<double> number = JsonDouble(value);
    if (!number) {
      ++skipped_["C"];
      continue;
    }
    const std::string series = key.raw == xplane::kCounterValue ? name : absl::StrCat(name, " ", Text(key));
    const Label label = {.name = symbols_.Intern(series), .kind = Kind::kCounter};
    ProcessBuilder::Append(tracks_[FindTrack(thread, TrackKind::kCounters, event)],
                           {.start = time, .label = symbols_.Intern(label), .id = std::bit_cast<uint64_t>(*number)});
    ++events_;
  }
  return absl::OkStatus();
}

uint64_t ChromeEvents::KeyOf(const ChromeEvent& event) {
  const std::optional<int64_t> number = JsonScaled(event.id);
  const size_t id = number ? absl::HashOf(*number) : absl::HashOf(Text(event.id));
  return absl::HashOf(id, Intern(event.category));
}

void ChromeEvents::AddFlowEnd(char phase, Thread& thread, const ChromeEvent& event, int64_t time) {
  const FlowEnd::Role role = phase == 's' ? FlowEnd::kSource : phase == 't' ? FlowEnd::kThrough : FlowEnd::kTarget;
  const FlowEnd::Binding binding = phase == 'f' && event.binding.raw != "e" ? FlowEnd::kNext : FlowEnd::kEnclosing;
  flow_ends_.emplace_back(&thread, FlowEnd{.key = KeyOf(event), .time = time, .role = role, .binding = binding});
}

absl::Status ChromeEvents::AddTimed(char phase, Thread& thread, const ChromeEvent& event) {
  const std::optional<int64_t> time = ReadTime(event.time);
  if (!time) return BadNumber("ts", event.time);
  const auto async_key = [&] { return absl::HashOf(KeyOf(event), thread.pid, Intern(event.name)); };
  switch (phase) {
    case 'X': {
      // Tracers write -1, or nothing, for a range that has not ended.
      std::optional<int64_t> duration = event.duration ? ReadTime(event.duration) : -1000;
      if (!duration) return BadNumber("dur", event.duration);
      if (*duration < 0 && *duration != -1000) ++negative_durations_, duration = 0;
      AddRange(thread, event, *time, std::max(*duration, kOpen), /*async=*/false);
      break;
    }
    case 'B':
      thread.ranges.Begin(AddRange(thread, event, *time, kOpen, /*async=*/false), *time);
      break;
    case 'E':
      thread.ranges.End(*time, Intern(event.name), ReadArgs(event));
      ++ends_;
      break;
    case 'b':
    case 'S':
      async_ranges_.Begin(async_key(), *time, AddRange(thread, event, *time, kOpen, /*async=*/true));
      break;
    case 'e':
    case 'F':
      async_ranges_.End(async_key(), *time, ReadArgs(event));
      ++ends_;
      break;
    case 'C':
      if (absl::Status added = AddCounters(thread, event, *time); !added.ok()) return added;
      break;
    case 's':
    case 't':
    case 'f':
      AddFlowEnd(phase, thread, event, *time);
      ++ends_;
      break;
    default:
      AddRange(thread, event, *time, 0, /*async=*/phase == 'n');
  }
  if (steps_inferred_from_.size() > kMaxTitleBytes) return TitleTooLong("the origin of the steps");
  return std::max(events_, ends_) > options_.max_events ? TooManyEvents(options_) : absl::OkStatus();
}

absl::Status ChromeEvents::AddProcessMetadata(Group& group, const ChromeEvent& event) {
  const auto text = [&](std::string_view key) { return std::string(Text(event.Argument(key))); };
  const auto number = [&](std::string_view key) { return JsonScaled(event.Argument(key)); };
  if (number("version") > chrome::kVersion) {
    return absl::UnimplementedError("a newer fleetprof wrote it, in a form that this one does not read. Upgrade");
  }
  group.process = number("process").value_or(0);
  Process& process = stated_processes_[*group.process];
  if (stated_processes_.size() > kMaxListed) return TooManyListed("processes");
  if (const std::optional<int64_t> device = number("device")) {
    group.device = device;
    process.devices[*device] = {text("name"), text("vendor")};
    return absl::OkStatus();
  }
  process.clock_offset_ns = number("clock_offset_ns").value_or(0);
  if (absl::StatusOr<CaptureReport> report = ReportFromJsonText(text("report")); report.ok()) {
    process.identity = report->identity;
    process.report = *std::move(report);
    const absl::StatusOr<std::shared_ptr<const ThreadsReport>> threads = ThreadsFromJsonText(text("threads"));
    if (!threads.ok() && event.Argument("threads")) process.warnings.push_back(ToUtf8(threads.status().message()));
    process.report->threads = threads.value_or(nullptr);
  } else {
    if (event.Argument("report"))
      process.warnings.push_back(absl::StrCat("what was lost is unknown: ", ToUtf8(report.status().message())));
    process.identity = {
        .host = text("host"), .pid = number("pid").value_or(0), .command = text("command"), .rank = number("rank")};
  }
  if (process.warnings.size() > kMaxListed) return TooManyListed("warnings");
  JsonCursor warnings(event.Argument("warnings").raw);
  for (bool more = warnings.Enter('['); more; more = warnings.Continue(']')) {
    process.warnings.emplace_back(Text(warnings.Value()));
    if (process.warnings.size() > kMaxListed) return TooManyListed("warnings");
  }
  return absl::OkStatus();
}

absl::Status ChromeEvents::AddMetadata(Thread& thread, const ChromeEvent& event) {
  const std::string_view what = event.name.raw;
  if (what == chrome::kProcessMetadata) return AddProcessMetadata(groups_[thread.pid], event);
  if (what == "process_name") groups_[thread.pid].name = Text(event.Argument("name"));
  if (what == "thread_name") thread.name = absl::StripAsciiWhitespace(Text(event.Argument("name")));
  if (what == chrome::kTrackMetadata) {
    thread.stated_kind = TrackKindFromName(event.Argument("kind").raw);
    thread.stated_id = JsonScaled(event.Argument("id"));
  }
  return absl::OkStatus();
}

absl::Status ChromeEvents::Add(const ChromeEvent& event) {
  if (event.args.size() > kMaxListed) return TooManyListed("arguments to one event");
  constexpr std::string_view kPhases = "XfsBEMiIbenSFCtR";
  const std::string_view phase = event.phase.raw;
  any_phase_ |= !phase.empty();
  if (phase.size() != 1 || kPhases.find(phase[0]) == std::string_view::npos) {
    // Some tracers end their list with {}.
    if (!event.empty) ++skipped_[std::string(Text(event.phase).substr(0, 1))];
    return absl::OkStatus();
  }
  const bool is_flow = phase[0] == 's' || phase[0] == 't' || phase[0] == 'f';
  if (is_flow && (!options_.args || event.category.raw == chrome::kLaunchFlow)) return absl::OkStatus();
  const Id pid = ReadId(event.pid);
  // A counter belongs to the process, whichever thread set it.
  const Id tid = phase[0] == 'C' ? Id{} : ReadId(event.tid);
  const auto [entry, added] = threads_.try_emplace(std::pair(pid, tid));
  if (added) {
    if (threads_.size() > kMaxTracks) return TooManyTracks();
    entry->second.pid = pid;
    entry->second.tid = tid;
  }
  return phase[0] == 'M' ? AddMetadata(entry->second, event) : AddTimed(phase[0], entry->second, event);
}

std::vector<std::string> ChromeEvents::CloseRanges() {
  uint64_t unmatched = async_ranges_.Pair(tracks_, symbols_);
  for (auto& [key, thread] : threads_) unmatched += thread.ranges.Pair(tracks_, symbols_);
  std::vector<std::string> warnings;
  const auto warn = [&](std::string_view before, uint64_t count, std::string_view noun, std::string_view after) {
    if (count > 0) warnings.push_back(absl::StrCat(before, FormatCount(count, noun), after));
  };
  warn("left out ", unmatched, "end event", " with no begin");
  warn("cut ", CutOpenRanges(tracks_, symbols_), "unfinished range", " at the end of the trace");
  warn("read ", negative_durations_, "negative duration", " as 0");
  for (const auto& [phase, count] : skipped_) {
    warn("left out ", count, "event",
         phase.empty()  ? " with no \"ph\""
         : phase == "C" ? " whose counter value is no number"
                        : absl::StrCat(" of phase \"", ToUtf8(phase), "\", which fleetprof does not read"));
  }
  if (guessed_encoding_) warnings.emplace_back("some text is not UTF-8, and was read as Windows-1252");
  return warnings;
}

absl::StatusOr<std::vector<Process>> ChromeEvents::Finish(const ChromeHeader& header) && {
  if (!any_phase_ && !skipped_.empty()) return absl::InvalidArgumentError("it is JSON, but no event has a \"ph\"");
  std::vector<std::string> warnings = CloseRanges();
  warnings.insert(warnings.begin(), header.warnings.begin(), header.warnings.end());
  const bool is_one =
      header.from_pytorch || std::ranges::any_of(tracks_, [](const Track& track) { return track.device.has_value(); });

  // The order of tracks must not depend on the order of events.
  std::vector<uint32_t> order(tracks_.size());
  for (uint32_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::sort(order, {}, [&](uint32_t i) {
    const Thread& thread = *owners_[i];
    return std::tuple(tracks_[i].kind, thread.pid.first, symbols_.text(thread.pid.second), thread.tid.first,
                      symbols_.text(thread.tid.second));
  });

  using ProcessKey = std::tuple<bool, int64_t, std::string_view>;
  std::map<ProcessKey, ProcessBuilder> builders;
  const auto builder_for = [&](const ProcessKey& key) -> ProcessBuilder& {
    return builders.try_emplace(key, &symbols_).first->second;
  };
  for (auto& [number, stated] : stated_processes_) builder_for({true, number, ""}).process() = std::move(stated);
  std::vector<std::pair<ProcessBuilder*, uint32_t>> placed(tracks_.size());
  for (const uint32_t index : order) {
    const Thread& thread = *owners_[index];
    const Group& group = groups_[thread.pid];
    ProcessBuilder& builder =
        builder_for(group.process ? ProcessKey{true, *group.process, ""}
                    : is_one      ? ProcessKey{}
                                  : ProcessKey{false, thread.pid.first, symbols_.text(thread.pid.second)});
    Process& process = builder.process();
    Track& track = process.tracks.emplace_back(std::move(tracks_[index]));
    placed[index] = {&builder, process.tracks.size() - 1};
    if (!track.on_host() && (group.process || !track.device)) track.device = group.device;
    if (track.kind == TrackKind::kStream && !track.device) track.device = 0;
    track.id = thread.stated_id.value_or(thread.tid.first);
    const std::string_view noun = thread.tid.second != 0 ? "" : track.device ? "stream " : "thread ";
    track.name = track.kind == TrackKind::kCounters ? "counters"
                 : !thread.name.empty()             ? thread.name
                                                    : absl::StrCat(noun, IdText(thread.tid));
    if (!group.process && track.device && header.devices.contains(*track.device))
      process.devices.try_emplace(*track.device, header.devices.at(*track.device));
    if (!group.process && process.tracks.size() == 1) {
      process.identity = header.identity;
      if (track.device) continue;
      process.identity.pid = thread.pid.second == 0 ? thread.pid.first : 0;
      process.identity.command = group.name.empty() ? symbols_.text(thread.pid.second) : group.name;
    }
  }
  for (auto& [thread, end] : flow_ends_) {
    const auto* track = std::ranges::find_if(thread->tracks, [](uint32_t index) { return index != kNoEvent; });
    if (track == thread->tracks.end()) continue;
    end.track = placed[*track].second;
    placed[*track].first->AddFlowEnd(end);
  }
  if (builders.empty()) builder_for({}).process().identity = header.identity;

  std::vector<Process> processes;
  for (auto& [key, builder] : builders) {
    Process& process = builder.process();
    process.format = "chrome";
    process.epoch_unix_ns = header.base_time_ns;
    process.steps_inferred_from = steps_inferred_from_;
    if (processes.empty()) {
      process.warnings.insert(process.warnings.end(), warnings.begin(), warnings.end());
    } else if (!warnings.empty()) {
      process.warnings.push_back(InBrief(warnings));
    }
    absl::StatusOr<Process> finished = std::move(builder).Finish();
    if (!finished.ok()) return finished.status();
    processes.push_back(*std::move(finished));
  }
  return processes;
}

}  // namespace fleetprof::trace
