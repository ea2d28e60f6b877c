// Writes Perfetto's own format: one sequence of TrackEvent packets, with names interned.
#include <algorithm>
#include <array>

#include "trace/analysis/losses.h"
#include "trace/convert/writers.h"
#include "trace/model/wire.h"
#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

using wire::PutBytes;
using wire::PutFixed64;
using wire::PutNumber;

// The numbers of Perfetto's fields, by message.
namespace packet {
constexpr int kInTrace = 1, kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11, kInternedData = 12, kSequenceFlags = 13,
              kTrackDescriptor = 60;
constexpr uint64_t kStateCleared = 1, kNeedsState = 2;
}  // namespace packet
namespace descriptor {
constexpr int kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParentUuid = 5, kCounter = 8;
constexpr int kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6;
}  // namespace descriptor
namespace event {
constexpr int kCategoryIds = 3, kAnnotations = 4, kType = 9, kNameId = 10, kTrackUuid = 11, kCategories = 22,
              kName = 23, kDoubleValue = 44, kFlowIds = 47, kEndingFlowIds = 48;
constexpr uint64_t kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace event
namespace annotation {
constexpr int kNameId = 1, kUint = 3, kInt = 4, kDouble = 5, kString = 6, kJson = 9;
}  // namespace annotation
enum Table : uint8_t { kCategories = 1, kEventNames = 2, kAnnotationNames = 3 };

class PerfettoWriter {
 public:
  explicit PerfettoWriter(Export& task) : task_(task), symbols_(task.trace.symbols), args_(symbols_) {
    for (std::vector<bool>& sent : sent_) sent.resize(symbols_.string_count());
  }

  void Write() {
    Send(packet::kStateCleared);
    for (index_ = 0; index_ < task_.trace.processes.size(); ++index_) {
      if (!WriteProcess(task_.trace.processes[index_])) return;
    }
  }

 private:
  struct Group {
    uint64_t uuid;
    int64_t pid;
  };

  void Send(uint64_t flags) {
    PutNumber(packet_, packet::kSequenceId, 1);
    PutNumber(packet_, packet::kSequenceFlags, flags);
    PutBytes(task_.file.buffer(), packet::kInTrace, packet_);
    packet_.clear();
  }

  uint64_t Describe(std::string fields) {
    PutNumber(fields, descriptor::kUuid, ++tracks_);
    PutBytes(packet_, packet::kTrackDescriptor, fields);
    Send(0);
    return tracks_;
  }

  Group DescribeGroup(int64_t wish, std::string_view title) {
    const int64_t pid = ids_.Take(wish);
    std::string process, fields;
    PutNumber(process, descriptor::kPid, pid);
    PutBytes(process, descriptor::kProcessName, ToUtf8(title));
    PutBytes(fields, descriptor::kProcess, process);
    return {Describe(fields), pid};
  }

  uint64_t DescribeThread(const Group& group, const Track& track, bool is_main) {
    std::string thread, fields;
    PutNumber(thread, descriptor::kPid, group.pid);
    PutNumber(thread, descriptor::kTid, is_main ? group.pid : ids_.Take(track.id));
    PutBytes(thread, descriptor::kThreadName, track.name);
    PutBytes(fields, descriptor::kThread, thread);
    return Describe(fields);
  }

  uint64_t DescribeChild(const Group& group, std::string_view name, bool is_counter = false) {
    std::string fields;
    PutNumber(fields, descriptor::kParentUuid, group.uuid);
    PutBytes(fields, descriptor::kName, name);
    if (is_counter) PutBytes(fields, descriptor::kCounter, "");
    return Describe(fields);
  }

  // Puts the string in the next packet if it is new to the table.
  uint64_t Intern(Table table, StringId text) {
    if (!sent_[table - 1][text]) {
      sent_[table - 1][text] = true;
      std::string entry;
      PutNumber(entry, 1, text + uint64_t{1});
      PutBytes(entry, 2, symbols_.text(text));
      PutBytes(interned_, table, entry);
    }
    return text + uint64_t{1};
  }

  void SendEvent(uint64_t type, uint64_t uuid, int64_t time) {
    PutNumber(event_, event::kType, type);
    PutNumber(event_, event::kTrackUuid, uuid);
    PutNumber(packet_, packet::kTimestamp,
              std::max<int64_t>(task_.timeline.origin_unix_ns(), 0) + task_.timeline.At(index_, time));
    PutBytes(packet_, packet::kTrackEvent, event_);
    if (!interned_.empty()) PutBytes(packet_, packet::kInternedData, interned_);
    event_.clear();
    interned_.clear();
    Send(packet::kNeedsState);
  }

  void PutAnnotation(const Arg& arg) {
    scratch_.clear();
    PutNumber(scratch_, annotation::kNameId, Intern(kAnnotationNames, arg.key));
    if (arg.type == Arg::kDouble) {
      PutFixed64(scratch_, annotation::kDouble, arg.bits);
    } else if (arg.type == Arg::kInt || arg.type == Arg::kUint) {
      PutNumber(scratch_, arg.type == Arg::kInt ? annotation::kInt : annotation::kUint, arg.bits);
    } else {
      PutBytes(scratch_, arg.type == Arg::kString ? annotation::kString : annotation::kJson,
               symbols_.text(static_cast<StringId>(arg.bits)));
    }
    PutBytes(event_, event::kAnnotations, scratch_);
  }

  bool WriteCounters(const Group& group, const Track& track) {
    absl::flat_hash_map<StringId, uint64_t> uuids;
    for (uint32_t i = 0; i < track.size(); ++i) {
      uint64_t& uuid = uuids[symbols_.label(track.label[i]).name];
      if (uuid == 0) uuid = DescribeChild(group, symbols_.name(track.label[i]), /*is_counter=*/true);
      PutFixed64(event_, event::kDoubleValue, track.id_of.GetOr(i));
      SendEvent(event::kCounter, uuid, track.start[i]);
      if (!task_.Advance()) return false;
    }
    return true;
  }

  bool WriteSlices(const Group& group, const Process& process, uint32_t t, const Arrows& arrows, uint64_t first_lane) {
    struct Lane {
      uint64_t uuid;
      std::vector<int64_t> open;
    };
    const Track& track = process.tracks[t];
    const Column<uint32_t> lane_of = AssignLanes(track);
    std::vector<Lane> lanes = {{first_lane}};
    const auto close_until = [&](Lane& lane, int64_t time) {
      for (; !lane.open.empty() && lane.open.back() <= time; lane.open.pop_back())
        SendEvent(event::kEnd, lane.uuid, lane.open.back());
    };
    for (uint32_t i = 0; i < track.size(); ++i) {
      if (lane_of.GetOr(i) == lanes.size()) lanes.push_back({DescribeChild(group, track.name)});
      Lane& lane = lanes[lane_of.GetOr(i)];
      close_until(lane, track.start[i]);
      const Label& label = symbols_.label(track.label[i]);
      PutNumber(event_, event::kNameId, Intern(kEventNames, label.name));
      // The kind stands in where there is no category, so that kernels can be told from the rest.
      label.category != 0 ? PutNumber(event_, event::kCategoryIds, Intern(kCategories, label.category))
                          : PutBytes(event_, event::kCategories, KindName(label.kind));
      args_.Load(track, i);
      for (const Arg& arg : args_.all()) PutAnnotation(arg);
      for (const size_t arrow : arrows.From({t, i})) PutFixed64(event_, event::kFlowIds, arrows_ + arrow + 1);
      for (const size_t arrow : arrows.To({t, i})) PutFixed64(event_, event::kEndingFlowIds, arrows_ + arrow + 1);
      SendEvent(label.instant ? event::kInstant : event::kBegin, lane.uuid, track.start[i]);
      if (!label.instant) lane.open.push_back(track.end(i));
      if (!task_.Advance()) return false;
    }
    for (Lane& lane : lanes) close_until(lane, std::numeric_limits<int64_t>::max());
    return true;
  }

  // The format has no place for them but the timeline.
  void WriteLosses(const Group& group, const Process& process) {
    const std::vector<std::string> losses = DescribeLosses(process);
    if (losses.empty()) return;
    const int64_t time = process.tracks.empty() ? -task_.timeline.At(index_, 0) : process.begin;
    const uint64_t uuid = DescribeChild(group, "losses and warnings");
    for (const std::string& loss : losses) {
      PutBytes(event_, event::kName, ToUtf8(loss));
      SendEvent(event::kInstant, uuid, time);
    }
  }

  bool WriteProcess(const Process& process) {
    std::map<std::optional<int64_t>, Group> groups = {
        {std::nullopt, DescribeGroup(process.identity.pid, ProcessTitle(process))}};
    for (const auto& [id, device] : process.devices) groups[id] = DescribeGroup(0, DeviceTitle(process, id));
    WriteLosses(groups[std::nullopt], process);
    const Arrows arrows(process);
    bool has_main = false;
    for (uint32_t t = 0; t < process.tracks.size(); ++t) {
      const Track& track = process.tracks[t];
      const Group& group = groups[track.device];
      if (track.kind == TrackKind::kCounters) {
        if (!WriteCounters(group, track)) return false;
        continue;
      }
      const bool is_thread = track.kind == TrackKind::kThread;
      const bool is_main = is_thread && track.id == process.identity.pid && !std::exchange(has_main, true);
      const uint64_t uuid = is_thread ? DescribeThread(group, track, is_main) : DescribeChild(group, track.name);
      if (!WriteSlices(group, process, t, arrows, uuid)) return false;
    }
    arrows_ += arrows.all().size();
    return true;
  }

  Export& task_;
  const Symbols& symbols_;
  EventArgs args_;
  IdPool ids_;  // To Perfetto, pids and tids are one set of numbers.
  std::array<std::vector<bool>, 3> sent_;
  std::string packet_, event_, interned_, scratch_;
  size_t index_ = 0;  // Of the process.
  uint64_t tracks_ = 0;
  uint64_t arrows_ = 0;
};

}  // namespace

absl::Status WritePerfetto(Export& task) {
  PerfettoWriter(task).Write();
  return absl::OkStatus();
}

}  // namespace fleetprof::trace
