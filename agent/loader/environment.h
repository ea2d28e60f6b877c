// The process's variables, and the one way in which the agent speaks up.
#ifndef FLEETPROF_AGENT_LOADER_ENVIRONMENT_H_
#define FLEETPROF_AGENT_LOADER_ENVIRONMENT_H_

#include <string>
#include <string_view>
#include <vector>

namespace fleetprof::loader {

// A copy of the environment, which the agent's threads can read while the application changes its own.
class Variables {
 public:
  Variables();

  // Null if it is not set.
  const char* Get(const char* name) const;

  // Sets a variable here and for the process's children. Call it only while the library is being loaded.
  void Export(const std::string& name, const std::string& value);

 private:
  std::vector<std::string> entries_;
};

// Writes "fleetprof: MESSAGE" to stderr, as one line. Call it on a thread that has the application's descriptors. It
// does not allocate.
void Warn(std::string_view message);

// The same for a mistake in the configuration. Children inherit the mistake, and so a note that it has been reported.
void WarnOnce(Variables& variables, const std::string& message);

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_ENVIRONMENT_H_
