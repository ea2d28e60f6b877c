// The plug-in: follows commands to their ends, and gives their times to the agent.
#ifndef FLEETPROF_AGENT_SOURCES_OPENCL_TRACER_H_
#define FLEETPROF_AGENT_SOURCES_OPENCL_TRACER_H_

#include <CL/cl_icd.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "fleetprof/plugin.h"

namespace fleetprof::opencl {

// What a command does. The tracer fills in where and when.
struct Command {
  fleetprof_device_record record{};
  std::string name;
};

bool IsTracing();
uint64_t Now();

// Records a call of this thread's that has just returned.
void RecordCall(const char* name, uint64_t start);

// Records a call that enqueued a command, and the command once it is complete. Releases the event if it is ours.
void Follow(const char* call, uint64_t start, cl_command_queue queue, cl_event event, bool is_ours, Command command);

// In place of a Follow that ran out of memory. `ours` is the event if it is ours, and else null.
void Drop(cl_event ours);

// The application has a way to enqueue commands that does not pass us. Every report gets the first such sentence.
void NoteBypass(std::initializer_list<std::string_view> words);

// Called once the loader has given us the layer below.
void Arm();

}  // namespace fleetprof::opencl

#endif  // FLEETPROF_AGENT_SOURCES_OPENCL_TRACER_H_
