// Turns what agent::Control takes and gives into the messages of proto/agent.proto, and back.
#ifndef FLEETPROF_SERVICE_AGENT_MESSAGES_H_
#define FLEETPROF_SERVICE_AGENT_MESSAGES_H_

#include "agent/session/control.h"
#include "proto/agent.pb.h"

namespace fleetprof::service {

void ToProto(const agent::SessionInfo& session, v1::Session* message);
void ToProto(const agent::RingStatus& ring, v1::FlightRecorderStatus* message);
void ToProto(const agent::TriggerStatus& triggers, v1::TriggerStatus* message);

agent::Configuration FromProto(const v1::ConfigureRequest& request);

// Fills in the fields that the replies to GetStatus and Configure share.
template <typename Response>
void TellOfFlightRecorder(const agent::AgentStatus& status, Response* response) {
  if (status.ring) ToProto(*status.ring, response->mutable_flight_recorder());
  ToProto(status.triggers, response->mutable_triggers());
  response->set_overhead_limit(status.overhead_limit);
}

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_AGENT_MESSAGES_H_
