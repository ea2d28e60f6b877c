#include "trace/report_proto.h"

#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

void SourceToProto(const SourceReport& source, v1::SourceReport* message) {
  message->set_name(ToUtf8(source.name));
  message->set_state(source.state == SourceState::kRecorded      ? v1::SourceReport::RECORDED
                     : source.state == SourceState::kUnavailable ? v1::SourceReport::UNAVAILABLE
                                                                 : v1::SourceReport::FAILED);
  message->set_detail(ToUtf8(source.detail));
  v1::EventCounts* counts = message->mutable_counts();
  if (source.counts.dropped) {
    counts->set_seen(*source.counts.seen());
    counts->set_dropped(*source.counts.dropped);
  }
  counts->set_delivered(source.counts.delivered);
  counts->set_overwritten(source.counts.overwritten);
  counts->set_rejected(source.counts.rejected);
  counts->set_unfinished(source.counts.unfinished);
  counts->set_truncated(source.counts.truncated);
}

SourceReport SourceFromProto(const v1::SourceReport& message) {
  const v1::EventCounts& counts = message.counts();
  return {.name = message.name(),
          .state = message.state() == v1::SourceReport::RECORDED      ? SourceState::kRecorded
                   : message.state() == v1::SourceReport::UNAVAILABLE ? SourceState::kUnavailable
                                                                      : SourceState::kFailed,
          .detail = message.detail(),
          .counts = {.delivered = counts.delivered(),
                     .overwritten = counts.overwritten(),
                     .dropped = counts.has_dropped() ? std::optional(counts.dropped()) : std::nullopt,
                     .rejected = counts.rejected(),
                     .unfinished = counts.unfinished(),
                     .truncated = counts.truncated()}};
}

}  // namespace

void ToProto(const Identity& identity, v1::Identity* message) {
  message->Clear();
  message->set_host(ToUtf8(identity.host));
  message->set_pid(identity.pid);
  message->set_command(ToUtf8(identity.command));
  message->set_job(ToUtf8(identity.job));
  if (identity.rank) message->set_rank(*identity.rank);
  for (const auto& [key, value] : identity.labels) (*message->mutable_labels())[ToUtf8(key)] = ToUtf8(value);
}

void ToProto(const CaptureReport& report, v1::CaptureReport* message) {
  message->Clear();
  ToProto(report.identity, message->mutable_identity());
  message->set_session_id(ToUtf8(report.session_id));
  message->set_owner(ToUtf8(report.owner));
  message->set_start_unix_ns(report.start_unix_ns);
  message->set_stop_unix_ns(report.stop_unix_ns);
  message->set_stop_reason(ToUtf8(report.stop_reason));
  message->set_buffer_bytes(report.buffer_bytes);
  message->set_used_bytes(report.used_bytes);
  for (const SourceReport& source : report.sources) SourceToProto(source, message->add_sources());
  v1::StepReport* steps = message->mutable_steps();
  steps->set_origin(ToUtf8(report.steps.origin));
  steps->set_count(report.steps.count);
  steps->set_min_ns(report.steps.min_ns);
  steps->set_mean_ns(report.steps.mean_ns);
  steps->set_max_ns(report.steps.max_ns);
  for (const std::string& warning : report.warnings) message->add_warnings(ToUtf8(warning));
  for (const Trigger& trigger : report.triggers) ToProto(trigger, message->add_triggers());
}

void ToProto(const Trigger& trigger, v1::Trigger* message) {
  message->Clear();
  message->set_id(ToUtf8(trigger.id));
  message->set_kind(static_cast<v1::Trigger::Kind>(v1::Trigger::SLOW + static_cast<int>(trigger.kind)));
  message->set_rule(ToUtf8(trigger.rule));
  message->set_name(ToUtf8(trigger.name));
  message->set_thread_id(trigger.thread_id);
  message->set_start_unix_ns(trigger.start_unix_ns);
  message->set_end_unix_ns(trigger.end_unix_ns);
  message->set_limit_ns(trigger.limit_ns);
  message->set_median_ns(trigger.median_ns);
  message->set_from_unix_ns(trigger.from_unix_ns);
  message->set_until_unix_ns(trigger.until_unix_ns);
  message->set_suppressed(trigger.suppressed);
  if (trigger.predecessor) ToProto(*trigger.predecessor, message->mutable_predecessor());
}

Trigger FromProto(const v1::Trigger& message) {
  const bool is_known = message.kind() >= v1::Trigger::SLOW && message.kind() <= v1::Trigger::CRASH;
  return {.id = message.id(),
          .kind = is_known ? static_cast<TriggerKind>(message.kind() - v1::Trigger::SLOW) : TriggerKind::kCall,
          .rule = message.rule(),
          .name = message.name(),
          .thread_id = message.thread_id(),
          .start_unix_ns = message.start_unix_ns(),
          .end_unix_ns = message.end_unix_ns(),
          .limit_ns = message.limit_ns(),
          .median_ns = message.median_ns(),
          .from_unix_ns = message.from_unix_ns(),
          .until_unix_ns = message.until_unix_ns(),
          .suppressed = message.suppressed(),
          .predecessor = message.has_predecessor() ? std::optional(FromProto(message.predecessor())) : std::nullopt};
}

void ToProto(const Digest& digest, v1::Digest* message) {
  message->Clear();
  message->set_self_ns(digest.self_ns);
  message->set_collective_ns(digest.collective_ns);
  message->set_collective_calls(digest.collective_calls);
  for (const Digest::Name& name : digest.names) {
    v1::Digest::Name* const entry = message->add_names();
    entry->set_name(ToUtf8(name.name));
    entry->set_on_device(name.on_device);
    entry->set_collective(name.collective);
    entry->set_calls(name.calls);
    entry->set_self_ns(name.self_ns);
    entry->set_longest_ns(name.longest_ns);
  }
}

Digest FromProto(const v1::Digest& message) {
  Digest digest{message.self_ns(), message.collective_ns(), message.collective_calls()};
  for (const v1::Digest::Name& name : message.names()) {
    digest.names.push_back(
        {name.name(), name.on_device(), name.collective(), name.calls(), name.self_ns(), name.longest_ns()});
  }
  return digest;
}

Identity FromProto(const v1::Identity& message) {
  return {.host = message.host(),
          .pid = message.pid(),
          .command = message.command(),
          .job = message.job(),
          .rank = message.has_rank() ? std::optional(message.rank()) : std::nullopt,
          .labels = {message.labels().begin(), message.labels().end()}};
}

CaptureReport FromProto(const v1::CaptureReport& message) {
  const v1::StepReport& steps = message.steps();
  CaptureReport report{.identity = FromProto(message.identity()),
                       .session_id = message.session_id(),
                       .owner = message.owner(),
                       .start_unix_ns = message.start_unix_ns(),
                       .stop_unix_ns = message.stop_unix_ns(),
                       .stop_reason = message.stop_reason(),
                       .buffer_bytes = message.buffer_bytes(),
                       .used_bytes = message.used_bytes(),
                       .steps = {.origin = steps.origin(),
                                 .count = steps.count(),
                                 .min_ns = steps.min_ns(),
                                 .mean_ns = steps.mean_ns(),
                                 .max_ns = steps.max_ns()},
                       .warnings = {message.warnings().begin(), message.warnings().end()}};
  for (const v1::SourceReport& source : message.sources()) report.sources.push_back(SourceFromProto(source));
  for (const v1::Trigger& trigger : message.triggers()) report.triggers.push_back(FromProto(trigger));
  return report;
}

}  // namespace fleetprof::trace
