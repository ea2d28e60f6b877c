#include "trace/analysis/delays_json.h"

#include "nlohmann/json.hpp"
#include "trace/report_json.h"

namespace fleetprof::trace {
namespace {

using Json = nlohmann::ordered_json;

Json OfProcess(const Stalls& process) { return {{"name", process.name}, {"identity", ToJson(process.identity)}}; }

Json OfCause(const Stall& stall) {
  return {{"name", stall.kind ? Json(stall.name) : Json(nullptr)},
          {"kind", stall.kind ? Json(KindName(*stall.kind)) : Json(nullptr)},
          {"time_ns", stall.time},
          {"usual_ns", stall.usual ? Json(*stall.usual) : Json(nullptr)},
          {"start_unix_ns", stall.slice_start},
          {"duration_ns", stall.slice_duration},
          {"unfinished", stall.unfinished}};
}

}  // namespace

Json ToJson(std::span<const Delay> delays, std::span<const Stalls> processes) {
  Json list = Json::array();
  for (const Delay& delay : delays) {
    list.push_back({{"text", delay.text},
                    {"evidence", delay.evidence},
                    {"culprit", delay.culprit ? OfProcess(processes[*delay.culprit]) : Json(nullptr)},
                    {"cause", delay.cause ? OfCause(*delay.cause) : Json(nullptr)},
                    {"trigger", ToJson(delay.trigger)},
                    {"triggered", OfProcess(processes[delay.trigger_process])},
                    {"triggers", delay.triggers}});
  }
  return list;
}

std::string ToJsonText(std::span<const Delay> delays, std::span<const Stalls> processes) {
  return ToJson(delays, processes).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace fleetprof::trace
