#include "trace/analysis/results_json.h"

#include <cmath>

#include "nlohmann/json.hpp"
#include "trace/analysis/thread_states.h"
#include "trace/report_json.h"
#include "trace/threads_json.h"

namespace fleetprof::trace {
namespace {

using Json = nlohmann::ordered_json;

template <typename Items, typename Convert>
Json List(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

template <typename T, typename Convert = std::identity>
Json OrNull(const std::optional<T>& value, Convert convert = {}) {
  return value ? Json(convert(*value)) : Json(nullptr);
}

Json OfDistribution(const Distribution& time) {
  if (time.count == 0) return nullptr;
  return {{"count", time.count}, {"mean_ns", std::llround(time.mean)},
          {"min_ns", time.min},  {"p50_ns", time.p50},
          {"p90_ns", time.p90},  {"p99_ns", time.p99},
          {"max_ns", time.max}};
}

Json OfRange(const TimeRange& range) { return {{"start_ns", range.start}, {"duration_ns", range.duration}}; }

Json OfNamedTime(const NamedTime& named) { return {{"name", named.name}, {"time_ns", named.time}}; }

Json OfFinding(const Finding& finding) {
  return {{"id", finding.id},
          {"text", finding.text},
          {"evidence", finding.evidence},
          {"where", OrNull(finding.where, OfRange)}};
}

Json OfSteps(const StepTimes& steps) {
  Json json = {{"name", steps.name}};
  json.update(OfDistribution(steps.time));
  json["slowest"] = OfRange(steps.slowest);
  json["slowest"]["number"] = OrNull(steps.slowest_number);
  json["slowest"]["cause"] = OrNull(steps.slowest_cause, OfNamedTime);
  return json;
}

Json OfDevice(const DeviceTime& device) {
  Json reasons = Json::object();
  for (size_t i = 0; i < kIdleReasons; ++i)
    reasons[IdleReasonName(static_cast<IdleReason>(i))] = device.idle_by_reason[i];
  return {{"id", device.id},
          {"name", device.device.name},
          {"span_ns", device.span},
          {"compute_ns", device.compute},
          {"communication_ns", device.communication},
          {"copies_ns", device.copies},
          {"idle_ns", device.idle},
          {"hidden_communication_ns", device.hidden_communication},
          {"span_in_steps_ns", device.span_in_steps},
          {"idle_in_steps_ns", device.idle_in_steps},
          {"idle_by_reason_ns", reasons},
          {"host_was_in", List(device.host_was_in, OfNamedTime)},
          {"launch_delay", OfDistribution(device.launch_delay)},
          {"kernel_time", OfDistribution(device.kernel_time)}};
}

Json OfKernel(const KernelTime& kernel) {
  return {{"name", kernel.name},
          {"kind", KindName(kernel.kind)},
          {"calls", kernel.calls},
          {"total_ns", kernel.total},
          {"min_ns", kernel.min},
          {"max_ns", kernel.max},
          {"launched_by", List(kernel.launched_by, OfNamedTime)}};
}

Json OfHostTime(const HostTime& row) {
  return {{"name", row.name},
          {"kind", KindName(row.kind)},
          {"async", row.async},
          {"calls", row.calls},
          {"self_ns", row.self},
          {"total_ns", row.total},
          {"max_ns", row.longest.duration},
          {"device_ns", row.device}};
}

Json OfThread(const ThreadTime& thread) {
  return {{"name", thread.name}, {"events", thread.events}, {"busy_ns", thread.busy}};
}

Json OfThreadState(const ThreadState& thread) {
  return {{"id", thread.id},
          {"name", thread.name},
          {"cpu_ns", thread.cpu_ns},
          {"total_cpu_ns", thread.total_cpu_ns},
          {"still_ns", thread.still_ns}};
}

Json OfThreadGroup(const ThreadGroup& group) {
  const ThreadState& first = group.threads[0];
  return {{"verdict", VerdictName(group.verdict)},
          {"wait", WaitName(first.wait)},
          {"holder", first.holder != 0 ? Json(first.holder) : Json(nullptr)},
          {"range", group.where ? Json(group.range) : Json(nullptr)},
          {"stack", List(group.stack.frames, [](const PythonFrame& frame) { return ToJson(frame); })},
          {"frames_left_out", group.stack.left_out},
          {"threads", List(group.threads, OfThreadState)}};
}

Json OfThreadStates(const ThreadStates& states) {
  return {{"unix_ns", states.unix_ns},
          {"span_ns", states.span},
          {"process_cpu_ns", states.process_cpu},
          {"throttling", OrNull(states.throttling, [](const Throttling& throttling) { return ToJson(throttling); })},
          {"gil_is_held", states.gil_is_held},
          {"threads_left_out", states.threads_left_out},
          {"groups", List(states.groups, OfThreadGroup)}};
}

int64_t Rounded(double nanoseconds) { return std::llround(nanoseconds); }

Json OfChange(const Change& change) {
  return {{"verdict", VerdictName(change.verdict)},      {"before_ns", Rounded(change.before)},
          {"after_ns", Rounded(change.after)},           {"effect_ns", Rounded(change.after) - Rounded(change.before)},
          {"margin_ns", OrNull(change.margin, Rounded)}, {"trimmed", change.trimmed}};
}

Json OfNamedChange(const Change& change) {
  Json json = {{"name", change.name},
               {"kind", KindName(change.kind)},
               {"calls_before", change.calls_before},
               {"calls_after", change.calls_after}};
  json.update(OfChange(change));
  return json;
}

Json OfExcess(const Excess& cause) {
  return {{"name", cause.kind ? Json(cause.name) : Json(nullptr)},
          {"kind", OrNull(cause.kind, KindName)},
          {"time_ns", Rounded(cause.time)},
          {"usual_ns", Rounded(cause.usual)},
          {"share", cause.share}};
}

Json OfRank(const RankVerdict& rank) {
  return {{"name", rank.name},
          {"file", rank.file},
          {"identity", ToJson(rank.identity)},
          {"verdict", rank.is_straggler ? "straggler"
                      : rank.is_suspect ? "uncertain"
                                        : "normal"},
          {"delay", rank.delay},
          {"time_ns", Rounded(rank.time)},
          {"usual_ns", Rounded(rank.usual)},
          {"rounds_last", rank.rounds_last},
          {"causes", List(rank.causes, OfExcess)}};
}

std::string OneLine(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

Json ToJson(const Diff& diff) {
  return {{"per", DiffBasisName(diff.basis)},
          {"steps_before", diff.steps_before},
          {"steps_after", diff.steps_after},
          {"whole", OfChange(diff.whole)},
          {"changes", List(diff.changes, OfNamedChange)}};
}

Json ToJson(const Stragglers& stragglers) {
  Json named = Json::array();
  for (const RankVerdict& rank : stragglers.ranks) {
    if (rank.is_straggler) named.push_back(OfRank(rank));
  }
  return {{"method", stragglers.method == StragglerMethod::kCollectives ? "collectives" : "replicas"},
          {"threshold", stragglers.threshold},
          {"collectives", stragglers.collectives},
          {"rounds", stragglers.rounds},
          {"rounds_are_steps", stragglers.rounds_are_steps},
          {"round_ns", Rounded(stragglers.round_time)},
          {"stragglers", named},
          {"processes", List(stragglers.ranks, OfRank)},
          {"left_out", stragglers.left_out},
          {"warnings", stragglers.warnings}};
}

Json ToJson(const Summary& summary) {
  return {
      {"name", summary.name},
      {"file", summary.file},
      {"format", summary.format},
      {"identity", ToJson(summary.identity)},
      {"start_unix_ns", summary.start_unix_ns},
      {"duration_ns", summary.duration},
      {"events", summary.events},
      {"findings", List(summary.findings, OfFinding)},
      {"steps_inferred_from", summary.steps_inferred_from.empty() ? Json(nullptr) : Json(summary.steps_inferred_from)},
      {"steps", List(summary.steps, OfSteps)},
      {"devices", List(summary.devices, OfDevice)},
      {"device_work_ns", summary.device_work},
      {"kernels", List(summary.kernels, OfKernel)},
      {"host_work_ns", summary.host_work},
      {"host", List(summary.host, OfHostTime)},
      {"threads", List(summary.threads, OfThread)},
      {"thread_states", summary.thread_states != nullptr ? OfThreadStates(*summary.thread_states) : Json(nullptr)},
      {"losses", summary.losses},
      {"report", OrNull(summary.report, [](const CaptureReport& report) { return ToJson(report); })}};
}

std::string ToJsonText(const Summary& summary) { return OneLine(ToJson(summary)); }
std::string ToJsonText(const Diff& diff) { return OneLine(ToJson(diff)); }
std::string ToJsonText(const Stragglers& stragglers) { return OneLine(ToJson(stragglers)); }

}  // namespace fleetprof::trace
