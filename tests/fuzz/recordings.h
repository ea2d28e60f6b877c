// Recordings for the targets that need one, and the check of what the agent makes of one.

#ifndef FLEETPROF_TESTS_FUZZ_RECORDINGS_H_
#define FLEETPROF_TESTS_FUZZ_RECORDINGS_H_

#include <span>

#include "agent/device/activity.h"
#include "agent/recorder/recording.h"
#include "trace/report.h"

namespace fleetprof::fuzz {

// A sample begins at this tick, and lasts less than a millisecond. A tick is a nanosecond.
inline constexpr agent::Anchor kOpened = {1'000'000, 1'000'000, 1'700'000'000'000'000'000};
inline constexpr agent::Anchor kClosed = {2'000'000, 2'000'000, 1'700'000'000'001'000'000};
inline constexpr uint32_t kSampleThread = 77;

// The committed bytes of a chunk that the recorder wrote, with each kind of event and of argument, and an open range.
std::string SampleChunk(agent::EventKind step_kind, agent::Role step_role);

// Exports and sums up the recording. The trace must read back, with every event that was counted as delivered.
void CheckExport(const agent::Recording& recording, std::span<const agent::Activity> activities,
                 const trace::CaptureReport& report);

}  // namespace fleetprof::fuzz

#endif  // FLEETPROF_TESTS_FUZZ_RECORDINGS_H_
