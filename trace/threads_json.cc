#include "trace/threads_json.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "trace/json_size.h"

namespace fleetprof::trace {
namespace {

using Json = nlohmann::ordered_json;

constexpr auto kWaitNames = std::to_array<std::string_view>({"unknown", "none", "disk", "mutex", "futex", "poll",
                                                             "sleep", "accept", "read", "stdin", "write", "connect",
                                                             "file_lock", "child", "signal", "device", "other_call"});
static_assert(kWaitNames.size() == static_cast<size_t>(Wait::kOtherCall) + 1);

std::string Text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Item by item, since a tree of thousands of threads would take the host ten times the memory of its text.
template <typename Item, typename Convert>
std::string ListText(const std::vector<Item>& items, Convert text_of) {
  return absl::StrCat(
      "[", absl::StrJoin(items, ",", [&](std::string* out, const Item& item) { *out += text_of(item); }), "]");
}

std::string ThreadText(const ThreadState& thread) {
  Json json = {{"id", thread.id},
               {"name", thread.name},
               {"wait", WaitName(thread.wait)},
               {"cpu_ns", thread.cpu_ns},
               {"total_cpu_ns", thread.total_cpu_ns},
               {"still_ns", thread.still_ns}};
  if (thread.holder != 0) json["holder"] = thread.holder;
  if (thread.stack) json["stack"] = *thread.stack;
  return Text(json);
}

std::string StackText(const PythonStack& stack) {
  Json frames = Json::array();
  for (const PythonFrame& frame : stack.frames) frames.push_back(ToJson(frame));
  return Text({{"frames", frames}, {"left_out", stack.left_out}, {"may_fetch", stack.may_fetch}});
}

std::string LookText(const ThreadsLook& look, int64_t offset_ns) {
  std::string text = Text({{"unix_ns", look.unix_ns + offset_ns},
                           {"after_stop_ns", look.after_stop_ns},
                           {"process_cpu_ns", look.process_cpu_ns},
                           {"throttling", look.throttling ? ToJson(*look.throttling) : Json(nullptr)},
                           {"gil_is_held", look.gil_is_held},
                           {"threads_left_out", look.threads_left_out}});
  text.pop_back();
  return absl::StrCat(text, R"(,"threads":)", ListText(look.threads, ThreadText), R"(,"stacks":)",
                      ListText(look.stacks, StackText), "}");
}

// Small enough that no difference of two overflows.
constexpr int64_t kLargest = int64_t{1} << 61;

int64_t Count(const Json& object, const char* key) {
  return std::clamp<int64_t>(object.value(key, int64_t{0}), 0, kLargest);
}

ThreadState ReadThread(const Json& json, size_t stacks) {
  const auto* const wait = std::ranges::find(kWaitNames, json.value("wait", ""));
  ThreadState thread{.id = Count(json, "id"),
                     .name = json.value("name", ""),
                     .wait = wait != kWaitNames.end() ? static_cast<Wait>(wait - kWaitNames.begin()) : Wait::kUnknown,
                     .holder = Count(json, "holder"),
                     .cpu_ns = Count(json, "cpu_ns"),
                     .total_cpu_ns = Count(json, "total_cpu_ns"),
                     .still_ns = Count(json, "still_ns")};
  if (const uint64_t stack = json.value("stack", UINT64_MAX); stack < stacks)
    thread.stack = static_cast<uint32_t>(stack);
  return thread;
}

ThreadsLook ReadLook(const Json& json) {
  ThreadsLook look{.unix_ns = Count(json, "unix_ns"),
                   .after_stop_ns = std::clamp(json.value("after_stop_ns", int64_t{0}), -kLargest, kLargest),
                   .process_cpu_ns = Count(json, "process_cpu_ns"),
                   .threads_left_out = static_cast<uint64_t>(Count(json, "threads_left_out")),
                   .gil_is_held = json.value("gil_is_held", false)};
  if (const Json limit = json.value("throttling", Json()); !limit.is_null()) {
    look.throttling = {limit.value("cores", 0.0), Count(limit, "periods"), Count(limit, "throttled_periods"),
                       Count(limit, "throttled_ns")};
  }
  for (const Json& entry : json.at("stacks")) {
    PythonStack& stack = look.stacks.emplace_back(PythonStack{
        .left_out = static_cast<uint64_t>(Count(entry, "left_out")), .may_fetch = entry.value("may_fetch", false)});
    for (const Json& frame : entry.at("frames"))
      stack.frames.push_back({frame.value("function", ""), frame.value("file", ""), Count(frame, "line")});
    if (stack.frames.empty()) stack.frames.emplace_back();
  }
  for (const Json& thread : json.at("threads")) look.threads.push_back(ReadThread(thread, look.stacks.size()));
  return look;
}

}  // namespace

std::string_view WaitName(Wait wait) { return kWaitNames[static_cast<size_t>(wait)]; }

Json ToJson(const PythonFrame& frame) {
  return {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}};
}

Json ToJson(const Throttling& throttling) {
  return {{"cores", throttling.cores},
          {"periods", throttling.periods},
          {"throttled_periods", throttling.throttled_periods},
          {"throttled_ns", throttling.throttled_ns}};
}

std::string ToJsonText(const ThreadsReport& report, int64_t offset_ns) {
  return absl::StrCat(R"({"since_unix_ns":)", report.since_unix_ns + offset_ns, R"(,"looks":)",
                      ListText(report.looks, [&](const ThreadsLook& look) { return LookText(look, offset_ns); }), "}");
}

absl::StatusOr<std::shared_ptr<const ThreadsReport>> ThreadsFromJsonText(std::string_view text) {
  constexpr size_t kMostValues = 1'000'000;
  if (const absl::Status size = CheckJsonSize(text, kMostValues); !size.ok())
    return absl::DataLossError(absl::StrCat("the threads' states are malformed: ", size.message()));
  try {
    const Json json = Json::parse(text);
    auto report = std::make_shared<ThreadsReport>(ThreadsReport{.since_unix_ns = Count(json, "since_unix_ns")});
    for (const Json& look : json.at("looks")) report->looks.push_back(ReadLook(look));
    if (report->looks.empty()) return absl::DataLossError("the threads' states are malformed: they hold no look");
    return report;
  } catch (const Json::exception& error) {
    return absl::DataLossError(absl::StrCat("the threads' states are malformed: ", error.what()));
  }
}

}  // namespace fleetprof::trace
