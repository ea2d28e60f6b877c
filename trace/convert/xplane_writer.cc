// Writes an XSpace, with the stats from which XProf works out its steps, operators and kernel statistics.
#include <algorithm>
#include <bit>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "trace/analysis/losses.h"
#include "trace/convert/plane_encoder.h"
#include "trace/convert/writers.h"
#include "trace/model/chrome_names.h"
#include "trace/model/wire.h"
#include "trace/model/wording.h"
#include "trace/report_json.h"
#include "trace/threads_json.h"
#include "trace/utf8.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {
namespace {

using absl::StrCat;

constexpr uint64_t kMaxBytes = (uint64_t{1} << 31) - (uint64_t{1} << 20);  // Protobuf's, less room for the warnings.
constexpr int64_t kMaxNanoseconds = std::numeric_limits<int64_t>::max() / 1000;
constexpr int64_t kMaxDevices = 500;
constexpr std::string_view kOwnPrefix = "arg.";

// XProf takes NAME:TYPE for an operator, in a narrow alphabet. "aten::mm" becomes "aten.mm:mm".
std::string FrameworkOp(std::string_view name) {
  std::string op = absl::StrReplaceAll(name, {{"::", "."}, {": ", "."}});
  std::ranges::replace_if(op, [](char c) { return !absl::ascii_isalnum(c) && c != '.'; }, '_');
  if (op.empty() || op[0] == '_') op.insert(0, "op.");
  std::string type = op.substr(op.rfind('.') + 1);
  if (type.empty() || absl::ascii_isdigit(type[0])) type.insert(0, "_");
  return StrCat(op, ":", type);
}

struct Plane {
  PlaneEncoder encoder;
  IdPool line_ids;
  absl::flat_hash_map<LabelId, uint64_t> types;  // Of the present process.
};

class XPlaneWriter {
 public:
  explicit XPlaneWriter(Export& task)
      : task_(task),
        symbols_(task.trace.symbols),
        processes_(task.trace.processes),
        merged_(processes_.size() > 1),
        args_(symbols_) {}

  absl::Status Write() {
    if (task_.timeline.duration() > kMaxNanoseconds) {
      return absl::OutOfRangeError(StrCat("XPlane holds 106 days, and these events span ",
                                          FormatDuration(static_cast<double>(task_.timeline.duration()))));
    }
    host_ = &AddPlane(0, xplane::kHostPlane);
    for (index_ = 0; index_ < processes_.size(); ++index_) {
      if (absl::Status written = WriteProcess(processes_[index_]); !written.ok()) return written;
    }
    WriteEnvironment();
    for (Plane& plane : planes_) std::move(plane.encoder).Finish(task_.file);
    WriteNotes();
    return absl::OkStatus();
  }

 private:
  Plane& AddPlane(int64_t id, std::string_view name) { return planes_.emplace_back(Plane{PlaneEncoder(id, name)}); }

  void WriteEnvironment() {
    PlaneEncoder& plane = AddPlane(0, xplane::kEnvironmentPlane).encoder;
    const auto origin = static_cast<uint64_t>(std::max<int64_t>(task_.timeline.origin_unix_ns(), 0));
    plane.AddStat(xplane::kProfileStartTime, origin);
    plane.AddStat(xplane::kProfileStopTime, origin + task_.timeline.duration());
    if (processes_.size() == 1) {
      const Process& process = processes_[0];
      if (process.report) plane.AddStat(xplane::kReport, ToJsonText(*process.report));
      if (process.report && process.report->threads != nullptr)
        plane.AddStat(xplane::kThreads, ToJsonText(*process.report->threads));
      if (process.clock_offset_ns != 0) plane.AddStat(xplane::kClockOffset, process.clock_offset_ns);
      if (process.identity.rank) plane.AddStat(xplane::kRank, *process.identity.rank);
      if (process.identity.pid != 0) plane.AddStat(xplane::kProcessId, process.identity.pid);
    }
    plane.AddPlaneStats();
  }

  void WriteNotes() {
    if (lost_arrows_ > 0)
      task_.warnings.push_back(
          StrCat("left out ", FormatCount(lost_arrows_, "flow"), ": in XPlane only one can end at an event"));
    if (renamed_args_ > 0) {
      task_.warnings.push_back(StrCat("put \"", kOwnPrefix, "\" before the key of ",
                                      FormatCount(renamed_args_, "argument"), ": in XPlane, ", xplane::kGroupId,
                                      " and ", xplane::kCorrelationId, " have a meaning"));
    }
    absl::flat_hash_set<std::string> hosts;
    for (const Process& process : processes_) {
      for (const std::string& loss : DescribeLosses(process))
        wire::PutBytes(task_.file.buffer(), 3, ToUtf8(Prefix(process) + loss));
      const std::string& host = process.identity.host;
      if (!host.empty() && hosts.insert(host).second) wire::PutBytes(task_.file.buffer(), 4, ToUtf8(host));
    }
  }

  std::string Prefix(const Process& process) const { return merged_ ? ToUtf8(StrCat(process.Name(), ": ")) : ""; }

  // Ids must differ between the processes that share the file.
  uint64_t Unique(uint64_t id) const { return id ^ uint64_t{index_} << 44; }

  absl::Status WriteProcess(const Process& process) {
    devices_.clear();
    for (const auto& [id, device] : process.devices) {
      const bool keeps_ids =
          !merged_ && process.devices.begin()->first >= 0 && process.devices.rbegin()->first < kMaxDevices;
      const int64_t number = keeps_ids ? id : device_count_++;
      if (number >= kMaxDevices)
        return absl::OutOfRangeError(StrCat("XProf shows at most ", kMaxDevices, " devices of one file"));
      Plane& plane = AddPlane(number, StrCat(xplane::kGpuPlanePrefix, number));
      if (!device.name.empty()) plane.encoder.AddStat(xplane::kDeviceName, device.name);
      if (!device.vendor.empty()) plane.encoder.AddStat(xplane::kDeviceVendor, device.vendor);
      plane.encoder.AddPlaneStats();
      devices_[id] = {&plane, number};
    }
    host_->types.clear();
    const Arrows arrows(process);
    for (uint32_t t = 0; t < process.tracks.size(); ++t) {
      if (!WriteTrack(process, t, arrows)) {
        return absl::OutOfRangeError(
            "an XPlane file holds 2 GiB, and this would be more. Choose fewer ranks, or another format");
      }
    }
    return absl::OkStatus();
  }

  Plane& PlaneOf(const Track& track) {
    if (track.kind != TrackKind::kMarkers) return track.device ? *devices_[*track.device].first : *host_;
    // On a device's plane, XProf would count them as work.
    if (markers_ == nullptr) markers_ = &AddPlane(0, xplane::kMarkersPlane);
    return *markers_;
  }

  std::string LineName(const Process& process, const Track& track) const {
    if (track.kind == TrackKind::kCounters) return std::string(xplane::kCounterLine);
    const bool needs_mark = track.kind == TrackKind::kAsync && !absl::StrContains(track.name, xplane::kAsyncLineInfix);
    return StrCat(Prefix(process),
                  track.kind == TrackKind::kMarkers && track.device ? StrCat("GPU ", *track.device, " ") : "",
                  track.name, needs_mark ? StrCat(xplane::kAsyncLineInfix, "1)") : "");
  }

  bool WriteTrack(const Process& process, uint32_t t, const Arrows& arrows) {
    const Track& track = process.tracks[t];
    Plane& plane = PlaneOf(track);
    const std::string name = LineName(process, track);
    const Column<uint32_t> lanes = AssignLanes(track);
    std::vector<size_t> lines = {plane.encoder.AddLine(plane.line_ids.Take(track.id), name)};
    for (uint32_t i = 0; i < track.size(); ++i) {
      if (lanes.GetOr(i) == lines.size()) {
        lines.push_back(
            plane.encoder.AddLine(plane.line_ids.Take(0), StrCat(name, xplane::kOverlapLineInfix, lines.size(), ")")));
      }
      const uint64_t type = TypeOf(plane, process, track.label[i]);
      args_.Load(track, i);
      CopyArgs(plane.encoder, symbols_.label(track.label[i]).kind, process.format == "xplane");
      AddStats(plane.encoder, process, track, i);
      AddLinks(plane.encoder, process, {t, i}, arrows);
      const uint64_t size_before = plane.encoder.size();
      plane.encoder.AddEvent(lines[lanes.GetOr(i)], type, task_.timeline.At(index_, track.start[i]), track.duration[i]);
      task_.Advance();
      // Adding up the planes is left until the sum may matter.
      if (plane.encoder.size() >> 20 != size_before >> 20 && Size() > kMaxBytes) return false;
    }
    return Size() <= kMaxBytes;
  }

  uint64_t Size() const {
    uint64_t size = 0;
    for (const Plane& plane : planes_) size += plane.encoder.size();
    return size;
  }

  uint64_t TypeOf(Plane& plane, const Process& process, LabelId id) {
    uint64_t& type = plane.types[id];
    if (type != 0) return type;
    const Label& label = symbols_.label(id);
    plane.encoder.AddStat(xplane::kKind, KindName(label.kind));
    if (label.category != 0) plane.encoder.AddStat(xplane::kCategory, symbols_.text(label.category));
    if (label.op != 0) plane.encoder.AddStat(xplane::kOperator, symbols_.text(label.op));
    if (label.instant) plane.encoder.AddStat(xplane::kInstant, int64_t{1});
    return type = plane.encoder.AddEventType(
               StrCat(label.kind == Kind::kCounter ? Prefix(process) : "", symbols_.text(label.name)));
  }

  void CopyArgs(PlaneEncoder& plane, Kind kind, bool is_from_xplane) {
    std::string renamed;
    for (const Arg& arg : args_.all()) {
      std::string_view key = symbols_.text(arg.key);
      // XProf works out its groups anew, and AddStats writes the ids of launches. Any other is the program's own.
      const bool is_group = key == xplane::kGroupId, is_correlation = key == xplane::kCorrelationId;
      if (key == xplane::kKind || (is_group && is_from_xplane && arg.type != Arg::kString)) continue;
      if (is_correlation && (kind == Kind::kRuntime || IsDeviceWork(kind))) continue;
      if (is_group || is_correlation) {
        key = renamed = StrCat(kOwnPrefix, key);
        ++renamed_args_;
      }
      const uint64_t bits = key == xplane::kProducerId || key == xplane::kConsumerId ? Unique(arg.bits) : arg.bits;
      if (arg.type == Arg::kInt) {
        plane.AddStat(key, static_cast<int64_t>(bits));
      } else if (arg.type == Arg::kUint) {
        plane.AddStat(key, bits);
      } else if (arg.type == Arg::kDouble) {
        plane.AddStat(key, std::bit_cast<double>(arg.bits));
      } else {
        plane.AddStat(key, symbols_.text(static_cast<StringId>(arg.bits)));
      }
    }
  }

  // One of PyTorch's arguments, as a word of XProf's details: "[2,1,1]" becomes "2,1,1".
  std::string Detail(std::string_view key, std::string_view fallback) const {
    const Arg* arg = args_.Find(key);
    if (arg == nullptr) return std::string(fallback);
    if (arg->type == Arg::kDouble) return StrCat(std::bit_cast<double>(arg->bits));
    if (arg->type <= Arg::kUint) return StrCat(arg->bits);
    return absl::StrReplaceAll(symbols_.text(static_cast<StringId>(arg->bits)), {{"[", ""}, {"]", ""}, {" ", ""}});
  }

  std::string_view CachedFrameworkOp(StringId name) {
    std::string& op = framework_ops_[name];
    if (op.empty()) op = FrameworkOp(symbols_.text(name));
    return op;
  }

  void AddStats(PlaneEncoder& plane, const Process& process, const Track& track, uint32_t i) {
    const Label& label = symbols_.label(track.label[i]);
    const auto lacks = [&](std::string_view key) { return args_.Find(key) == nullptr; };
    if (label.unfinished && lacks(xplane::kUnfinished)) plane.AddStat(xplane::kUnfinished, int64_t{1});
    if (track.kind == TrackKind::kAsync && lacks(xplane::kIsAsync) && label.kind != Kind::kStep)
      plane.AddStat(xplane::kIsAsync, int64_t{1});
    if (label.kind == Kind::kCounter) {
      if (args_.all().empty()) plane.AddStat(xplane::kCounterValue, track.counter_value(i));
    } else if (label.kind == Kind::kStep) {
      if (lacks(xplane::kIsRoot)) plane.AddStat(xplane::kIsRoot, int64_t{1});
      if (track.step_number(i) && lacks(xplane::kStepNumber)) plane.AddStat(xplane::kStepNumber, *track.step_number(i));
    } else if (track.id_of.GetOr(i) != 0 && (label.kind == Kind::kRuntime || IsDeviceWork(label.kind))) {
      plane.AddStat(xplane::kCorrelationId, Unique(track.id_of[i]));
    }
    // An XSpace's own operators are already in a form that XProf knows.
    const bool is_operator = label.kind == Kind::kOperator && process.format != "xplane";
    const StringId op = IsDeviceWork(label.kind) ? LaunchingOperator(symbols_, process, track, i)
                        : is_operator            ? label.name
                                                 : 0;
    if (op != 0 && lacks(xplane::kFrameworkOp)) plane.AddStat(xplane::kFrameworkOp, CachedFrameworkOp(op));

    if (IsKernel(label.kind) && lacks(xplane::kKernelDetails)) {
      plane.AddStat(
          xplane::kKernelDetails,
          StrCat("regs:", Detail(chrome::kRegisters, "0"), " static_shared:", Detail(chrome::kSharedMemory, "0"),
                 " dynamic_shared:0 grid:", Detail(chrome::kGrid, "1,1,1"), " block:", Detail(chrome::kBlock, "1,1,1"),
                 " occ_pct:", Detail(chrome::kOccupancy, "0")));
    } else if (label.kind == Kind::kCopy && lacks(xplane::kMemcpyDetails)) {
      plane.AddStat(xplane::kMemcpyDetails,
                    StrCat("kind_src:unknown kind_dst:unknown size:", Detail(chrome::kBytes, "0")));
    } else if (label.kind == Kind::kMemset && lacks(xplane::kMemsetDetails)) {
      plane.AddStat(xplane::kMemsetDetails, StrCat("kind:unknown num_bytes:", Detail(chrome::kBytes, "0")));
    }
  }

  void AddLinks(PlaneEncoder& plane, const Process& process, EventRef event, const Arrows& arrows) {
    // A source's flows all take the number of its first, since an event has one producer id.
    const auto add = [&](std::string_view type_key, std::string_view id_key, EventRef source) {
      if (args_.Find(id_key) != nullptr) return;
      plane.AddStat(type_key, int64_t{0});
      plane.AddStat(id_key, Unique(uint64_t{1} << 43 | arrows.From(source).front()));
    };
    if (const std::span<const size_t> leaving = arrows.From(event); !leaving.empty()) {
      if (!arrows.IsLaunch(leaving.front())) add(xplane::kProducerType, xplane::kProducerId, event);
      if (arrows.IsLaunch(leaving.back()) && args_.Find(xplane::kDeviceId) == nullptr) {
        const int64_t device = *process.tracks[arrows.all()[leaving.back()].to.track].device;
        plane.AddStat(xplane::kDeviceId, static_cast<uint64_t>(devices_[device].second));
      }
    }
    const std::span<const size_t> arriving = arrows.To(event);
    const auto flows = std::ranges::count_if(arriving, [&](size_t arrow) { return !arrows.IsLaunch(arrow); });
    if (flows == 0) return;
    add(xplane::kConsumerType, xplane::kConsumerId, arrows.all()[arriving.front()].from);
    lost_arrows_ += flows - 1;
  }

  Export& task_;
  const Symbols& symbols_;
  const std::vector<Process>& processes_;
  const bool merged_;
  EventArgs args_;
  std::deque<Plane> planes_;
  Plane* host_ = nullptr;
  Plane* markers_ = nullptr;
  std::map<int64_t, std::pair<Plane*, int64_t>> devices_;  // The present process's, each with its number in the file.
  absl::flat_hash_map<StringId, std::string> framework_ops_;
  size_t index_ = 0;  // Of the process.
  int64_t device_count_ = 0;
  uint64_t lost_arrows_ = 0;
  uint64_t renamed_args_ = 0;
};

}  // namespace

absl::Status WriteXPlane(Export& task) { return XPlaneWriter(task).Write(); }

}  // namespace fleetprof::trace
