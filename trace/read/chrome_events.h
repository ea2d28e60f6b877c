// Gathers the events of a file in Chrome's format, and makes processes of them.
#ifndef FLEETPROF_TRACE_READ_CHROME_EVENTS_H_
#define FLEETPROF_TRACE_READ_CHROME_EVENTS_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "trace/model/process_builder.h"
#include "trace/read/chrome_ranges.h"
#include "trace/read/json_cursor.h"
#include "trace/read/options.h"

namespace fleetprof::trace {

struct JsonMember {
  JsonValue key;
  JsonValue value;
};

// One object of "traceEvents".
struct ChromeEvent {
  // Absent if there is none.
  JsonValue Argument(std::string_view key) const;

  JsonValue phase, name, category, pid, tid, time, duration, id, scope, binding;
  std::vector<JsonMember> args;
  bool empty = true;
};

// What a file says outside "traceEvents".
struct ChromeHeader {
  bool from_pytorch = false;
  int64_t base_time_ns = 0;
  Identity identity;
  std::map<int64_t, Device> devices;
  std::vector<std::string> warnings;
};

class ChromeEvents {
 public:
  ChromeEvents(const ReadOptions& options, Symbols& symbols) : options_(options), symbols_(symbols) {}

  absl::Status Add(const ChromeEvent& event);

  // A file of PyTorch's is one process with its devices. In any other, each pid is a process.
  absl::StatusOr<std::vector<Process>> Finish(const ChromeHeader& header) &&;

 private:
  // A pid or a tid: a number, or else a text.
  using Id = std::pair<int64_t, StringId>;
  struct Thread {
    Id pid, tid;
    std::string name;
    std::optional<TrackKind> stated_kind;
    std::optional<int64_t> stated_id;
    std::array<uint32_t, 5> tracks = {kNoEvent, kNoEvent, kNoEvent, kNoEvent, kNoEvent};  // By TrackKind.
    StackRanges ranges;
  };
  struct Group {
    std::string name;
    std::optional<int64_t> process;  // In a merged file of ours.
    std::optional<int64_t> device;
  };

  std::string_view Text(const JsonValue& value) { return JsonText(value, scratch_, &guessed_encoding_); }
  StringId Intern(const JsonValue& value) { return symbols_.Intern(Text(value)); }
  Id ReadId(const JsonValue& value);
  std::string IdText(Id id) const;
  ArgsId ReadArgs(const ChromeEvent& event);
  LabelId ReadLabel(const ChromeEvent& event, const Thread& thread, bool instant, uint64_t& id);
  uint32_t FindTrack(Thread& thread, TrackKind kind, const ChromeEvent& event);
  EventRef AddRange(Thread& thread, const ChromeEvent& event, int64_t time, int64_t duration, bool async);
  absl::Status AddTimed(char phase, Thread& thread, const ChromeEvent& event);
  absl::Status AddCounters(Thread& thread, const ChromeEvent& event, int64_t time);
  void AddFlowEnd(char phase, Thread& thread, const ChromeEvent& event, int64_t time);
  absl::Status AddMetadata(Thread& thread, const ChromeEvent& event);
  absl::Status AddProcessMetadata(Group& group, const ChromeEvent& event);
  uint64_t KeyOf(const ChromeEvent& event);
  std::vector<std::string> CloseRanges();

  const ReadOptions& options_;
  Symbols& symbols_;
  std::vector<Track> tracks_;
  std::vector<Thread*> owners_;  // Of each track.
  absl::node_hash_map<std::pair<Id, Id>, Thread> threads_;
  absl::flat_hash_map<Id, Group> groups_;
  std::map<int64_t, Process> stated_processes_;
  absl::flat_hash_map<std::pair<StringId, StringId>, LabelId> plain_labels_;  // By name and category.
  KeyedRanges async_ranges_;
  std::vector<std::pair<const Thread*, FlowEnd>> flow_ends_;
  std::map<std::string, uint64_t> skipped_;  // By phase.
  std::string steps_inferred_from_;
  uint64_t events_ = 0;
  uint64_t ends_ = 0;  // Of ranges and of flows. They take memory too, until they are paired.
  uint64_t negative_durations_ = 0;
  bool any_phase_ = false;  // Whether or not its event was kept, which depends on the options.
  bool guessed_encoding_ = false;
  std::string scratch_;
  std::vector<Arg> args_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_CHROME_EVENTS_H_
