// The product's version.
#ifndef FLEETPROF_LOCAL_VERSION_H_
#define FLEETPROF_LOCAL_VERSION_H_

namespace fleetprof {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace fleetprof

#endif  // FLEETPROF_LOCAL_VERSION_H_
