#include "service/agent_messages.h"

#include <array>

#include "absl/time/clock.h"
#include "trace/utf8.h"

namespace fleetprof::service {

void ToProto(const agent::SessionInfo& session, v1::Session* message) {
  constexpr std::array kStates = {v1::Session::STARTING, v1::Session::RECORDING, v1::Session::STOPPED,
                                  v1::Session::HELD};
  message->set_id(trace::ToUtf8(session.id));
  message->set_owner(trace::ToUtf8(session.owner));
  message->set_state(kStates[static_cast<size_t>(session.state)]);
  message->set_start_unix_ns(session.start_unix_ns);
  message->set_deadline_unix_ns(session.deadline_unix_ns);
  if (!session.memo.empty() && !message->mutable_memo()->ParseFromString(session.memo)) message->clear_memo();
}

void ToProto(const agent::RingStatus& ring, v1::FlightRecorderStatus* message) {
  message->set_bytes(ring.bytes);
  message->set_complete_for_ns(absl::GetCurrentTimeNanos() - ring.complete_since_unix_ns);
  for (const std::string& source : ring.sources) message->add_sources(trace::ToUtf8(source));
  for (const std::string& note : ring.notes) message->add_notes(trace::ToUtf8(note));
  message->set_overhead(ring.overhead);
  for (const std::string& detail : ring.shed) message->add_shed(trace::ToUtf8(detail));
}

void ToProto(const agent::TriggerStatus& triggers, v1::TriggerStatus* message) {
  for (const std::string& rule : triggers.settings.rules) message->add_rules(trace::ToUtf8(rule));
  message->set_before_ns(triggers.settings.before);
  message->set_after_ns(triggers.settings.after);
  message->set_interval_ns(triggers.settings.interval);
  message->set_fired(triggers.fired);
  message->set_suppressed(triggers.suppressed);
  message->set_discarded(triggers.discarded);
  message->set_kept(triggers.kept);
}

agent::Configuration FromProto(const v1::ConfigureRequest& request) {
  agent::Configuration change;
  if (const v1::ConfigureRequest::FlightRecorder& ring = request.flight_recorder(); request.has_flight_recorder()) {
    change.ring = {ring.bytes(),
                   {ring.sources().begin(), ring.sources().end()},
                   ring.step_scope(),
                   ring.record_shapes(),
                   ring.light()};
  }
  if (const auto& rules = request.trigger_rules().rules(); request.has_trigger_rules())
    change.rules.emplace(rules.begin(), rules.end());
  if (request.has_trigger_before_ns()) change.before_ns = request.trigger_before_ns();
  if (request.has_trigger_after_ns()) change.after_ns = request.trigger_after_ns();
  if (request.has_trigger_interval_ns()) change.interval_ns = request.trigger_interval_ns();
  if (request.has_overhead_limit()) change.overhead_limit = request.overhead_limit();
  return change;
}

}  // namespace fleetprof::service
