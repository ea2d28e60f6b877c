// One device source's part of a recording, decoded: on the host's clock, in order, and linked to the host's ranges.
//
//   const Activity activity = DecodeActivity(recording, SourceId::kCupti, *source.Decoder(), pace);
//
// Each record becomes an entry of 24 bytes, and a call takes 8 more while it is decoded. What repeats is stored once.
#ifndef FLEETPROF_AGENT_DEVICE_ACTIVITY_H_
#define FLEETPROF_AGENT_DEVICE_ACTIVITY_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "agent/device/device_source.h"
#include "agent/device/mapped_vector.h"
#include "agent/recorder/recording.h"
#include "trace/report.h"

namespace fleetprof::agent {

struct Activity {
  // Times are nanoseconds since the recording's start.
  struct Entry {
    static constexpr int64_t kLongest =
        (int64_t{1} << 40) - 1;  // 18 minutes. Longer ones are cut, and counted as truncated.

    int64_t start;
    uint64_t length : 40;
    uint64_t shape : 24;
    uint32_t correlation;
    uint32_t caller;  // Indexes `callers`.

    int64_t end() const { return start + static_cast<int64_t>(length); }
  };
  static_assert(sizeof(Entry) == 24);

  struct Shape {
    Work work;
    uint32_t name;  // Indexes `names`.
    uint32_t track;
  };

  // A device's queue, a thread's calls, or all of the waits or the overhead.
  struct Track {
    WorkKind kind;  // kKernel stands for all work on a device.
    uint16_t device;
    uint32_t queue;
    MappedVector<Entry> entries;  // By start, longest first. It may be empty.
  };

  // The innermost operator and scope around a call. The texts are in the recording's chunks.
  struct Caller {
    std::string_view op;
    std::string_view scope;
  };

  SourceId source{};
  std::string source_name;
  std::map<uint16_t, DeviceInfo> devices;
  std::vector<Track> tracks;
  MappedVector<Shape> shapes;
  std::deque<std::string> names;
  std::vector<Caller> callers{1};  // The first is for none.
  trace::EventCounts counts;       // With the recorder's losses.
  std::vector<std::string> notes;  // Sentences for the report.

  // Unique in the trace, since each source counts from 1.
  uint64_t CorrelationId(const Entry& entry) const { return static_cast<uint64_t>(source) << 32 | entry.correlation; }
};

// Keeps the work that ran during the recording or was launched during it, and the calls that began during it. Calls
// `pace` after each buffer. The recording must outlive the result.
Activity DecodeActivity(const Recording& recording, SourceId source, DeviceDecoder& decoder,
                        const std::function<void()>& pace);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_ACTIVITY_H_
