// Writes Chrome's JSON, with PyTorch's categories and arguments so that tools for its traces read ours.
#include "absl/strings/str_cat.h"
#include "trace/convert/writers.h"
#include "trace/model/chrome_names.h"
#include "trace/model/classify.h"
#include "trace/model/json_text.h"
#include "trace/report_json.h"
#include "trace/threads_json.h"
#include "trace/utf8.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {
namespace {

using absl::StrAppend;

class ChromeWriter {
 public:
  explicit ChromeWriter(Export& task)
      : task_(task), symbols_(task.trace.symbols), out_(task.file.buffer()), args_(symbols_) {}

  void Write() {
    const std::vector<Process>& processes = task_.trace.processes;
    StrAppend(&out_, R"({"schemaVersion":1,"displayTimeUnit":"ms","baseTimeNanoseconds":)",
              task_.timeline.origin_unix_ns());
    if (processes.size() == 1 && processes[0].identity.rank) {
      // Holistic Trace Analysis searches for this with the space.
      StrAppend(&out_, R"(,"distributedInfo":{"rank": )", *processes[0].identity.rank, "}");
    }
    out_ += R"(,"traceEvents":[)";
    for (index_ = 0; index_ < processes.size(); ++index_) {
      if (!WriteProcess(processes[index_])) return;
    }
    out_ += "\n]}\n";
  }

 private:
  struct Place {
    int64_t pid;
    int64_t tid;
  };

  void Key(std::string_view key) { StrAppend(&out_, out_.back() == '{' ? "\"" : ",\"", key, "\":"); }
  void Text(std::string_view key, std::string_view text) { Key(key), AppendJsonString(out_, text); }
  void Number(std::string_view key, const absl::AlphaNum& number) { Key(key), StrAppend(&out_, number); }
  void Microseconds(std::string_view key, int64_t nanoseconds) {
    Number(key, nanoseconds / 1000);
    if (nanoseconds % 1000 != 0) StrAppend(&out_, ".", absl::Dec(nanoseconds % 1000, absl::kZeroPad3));
  }
  void Begin(char phase, std::string_view name, Place place) {
    StrAppend(&out_, std::exchange(first_, false) ? "\n" : ",\n", R"({"ph":")", std::string_view(&phase, 1), "\"");
    Text("name", name);
    Number("pid", place.pid);
    Number("tid", place.tid);
  }
  void BeginArgs() { out_ += R"(,"args":{)"; }
  void BeginMetadata(std::string_view name, Place place) { Begin('M', name, place), BeginArgs(); }
  void End() { out_ += "}}"; }

  int64_t BeginGroup(int64_t wish, std::string_view title) {
    const Place place = {pids_.Take(wish), 0};
    BeginMetadata("process_name", place), Text("name", ToUtf8(title)), End();
    BeginMetadata("process_sort_index", place), Number("sort_index", groups_++), End();
    BeginMetadata(chrome::kProcessMetadata, place);
    Number("version", chrome::kVersion);
    Number("process", index_);
    return place.pid;
  }

  void WriteIdentity(const Process& process) {
    const Identity& identity = process.identity;
    Text("host", ToUtf8(identity.host));
    Number("pid", identity.pid);
    Text("command", ToUtf8(identity.command));
    if (identity.rank) Number("rank", *identity.rank);
    if (process.clock_offset_ns != 0) Number("clock_offset_ns", process.clock_offset_ns);
    if (process.report) Text("report", ToJsonText(*process.report));
    if (process.report && process.report->threads != nullptr) Text("threads", ToJsonText(*process.report->threads));
    Key("warnings");
    out_ += '[';
    for (const std::string& warning : process.warnings) {
      if (out_.back() != '[') out_ += ',';
      AppendJsonString(out_, ToUtf8(warning));
    }
    out_ += ']';
  }

  bool WriteProcess(const Process& process) {
    std::map<std::optional<int64_t>, int64_t> pids;
    pids[std::nullopt] = BeginGroup(process.identity.pid, ProcessTitle(process));
    WriteIdentity(process);
    End();
    for (const auto& [id, device] : process.devices) {
      pids[id] = BeginGroup(0, DeviceTitle(process, id));
      Number("device", id), Text("name", device.name), Text("vendor", device.vendor), End();
    }
    std::map<int64_t, IdPool> tids;
    std::vector<Place> places;
    for (const Track& track : process.tracks) {
      const int64_t pid = pids[track.device];
      const Place place = places.emplace_back(Place{pid, tids[pid].Take(track.id)});
      if (track.kind != TrackKind::kCounters) {
        BeginMetadata("thread_name", place), Text("name", track.name), End();
        BeginMetadata(chrome::kTrackMetadata, place), Text("kind", TrackKindName(track.kind)), Number("id", track.id),
            End();
      }
      for (uint32_t i = 0; i < track.size(); ++i) {
        WriteEvent(process, track, i, place);
        if (!task_.Advance()) return false;
      }
    }
    const Arrows arrows(process);
    for (size_t i = 0; i < arrows.all().size() && task_.file.Drain(); ++i, ++arrows_) {
      const std::string_view name = arrows.IsLaunch(i) ? chrome::kLaunchFlow : "flow";
      for (const auto& [phase, event] : {std::pair('s', arrows.all()[i].from), std::pair('f', arrows.all()[i].to)}) {
        Begin(phase, name, places[event.track]);
        Text("cat", name);
        Microseconds("ts", task_.timeline.At(index_, process.tracks[event.track].start[event.index]));
        Number("id", arrows_ + 1);
        out_ += phase == 'f' ? R"(,"bp":"e"})" : "}";
      }
    }
    return true;
  }

  void WriteEvent(const Process& process, const Track& track, uint32_t i, Place place) {
    const Label& label = symbols_.label(track.label[i]);
    const std::string_view name = symbols_.text(label.name);
    Begin(label.kind == Kind::kCounter ? 'C' : label.instant ? 'i' : 'X', name, place);
    Microseconds("ts", task_.timeline.At(index_, track.start[i]));
    if (label.kind == Kind::kCounter) {
      BeginArgs(), Key(xplane::kCounterValue), AppendJsonDouble(out_, track.counter_value(i)), End();
      return;
    }
    label.instant ? Text("s", "t") : Microseconds("dur", track.duration[i]);
    const std::string_view category = label.category != 0 ? symbols_.text(label.category) : CategoryOfKind(label.kind);
    Text("cat", category);
    BeginArgs();
    args_.Load(track, i);
    AppendJsonMembers(out_, symbols_, args_.all());
    const auto add = [&](std::string_view key, const absl::AlphaNum& number) {
      if (args_.Find(key) == nullptr) Number(key, number);
    };
    if (RefineKind(KindOfCategory(category).value_or(Kind::kScope), name) != label.kind &&
        args_.Find(xplane::kKind) == nullptr) {
      Text(xplane::kKind, KindName(label.kind));
    }
    if (label.unfinished) add(xplane::kUnfinished, 1);
    if (label.kind == Kind::kStep) {
      if (const std::optional<int64_t> number = track.step_number(i)) add(xplane::kStepNumber, *number);
    } else if (track.id_of.GetOr(i) != 0) {
      add(chrome::kCorrelation, track.id_of[i]);
    }
    if (track.kind == TrackKind::kStream) {
      add(chrome::kDevice, *track.device);
      add(chrome::kStream, track.id);
      const bool only_named = label.op != 0 && LaunchingOperator(symbols_, process, track, i) == label.op;
      if (only_named && args_.Find(xplane::kOperator) == nullptr) Text(xplane::kOperator, symbols_.text(label.op));
    }
    End();
  }

  Export& task_;
  const Symbols& symbols_;
  std::string& out_;
  EventArgs args_;
  IdPool pids_;
  size_t index_ = 0;  // Of the process.
  size_t groups_ = 0;
  uint64_t arrows_ = 0;
  bool first_ = true;
};

}  // namespace

absl::Status WriteChrome(Export& task) {
  ChromeWriter(task).Write();
  return absl::OkStatus();
}

}  // namespace fleetprof::trace
