// A CaptureReport and a Digest as they travel between an agent and its client.
#ifndef FLEETPROF_TRACE_REPORT_PROTO_H_
#define FLEETPROF_TRACE_REPORT_PROTO_H_

#include "proto/agent.pb.h"
#include "trace/digest.h"
#include "trace/report.h"

namespace fleetprof::trace {

// Replaces the message's contents. Bytes that are not UTF-8 become U+FFFD, or the receiver would refuse the message.
void ToProto(const Identity& identity, v1::Identity* message);
void ToProto(const CaptureReport& report, v1::CaptureReport* message);
void ToProto(const Trigger& trigger, v1::Trigger* message);
void ToProto(const Digest& digest, v1::Digest* message);

// A source in a state that this version does not know counts as failed, and a trigger of such a kind as a call.
Identity FromProto(const v1::Identity& message);
CaptureReport FromProto(const v1::CaptureReport& message);
Trigger FromProto(const v1::Trigger& message);
Digest FromProto(const v1::Digest& message);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_REPORT_PROTO_H_
