// Names Python functions, and remembers the names. Needs the GIL.
#ifndef FLEETPROF_AGENT_SOURCES_PYTHON_FUNCTION_NAMES_H_
#define FLEETPROF_AGENT_SOURCES_PYTHON_FUNCTION_NAMES_H_

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "agent/sources/cpython/api.h"

namespace fleetprof::agent::python {

// "Decoder.forward (model.py:12)". A package's `__init__.py` keeps its folder.
std::string FunctionName(std::string_view function, std::string_view path, long line);

class FunctionNames {
 public:
  // Valid until the next call, or until the GIL is let go.
  std::string_view Of(const cpython::Api& python, cpython::Object* code) {
    const auto known = names_.find(code);
    return known != names_.end() ? known->second : Learn(python, code);
  }

  void Forget(const cpython::Api& python);

 private:
  const std::string& Learn(const cpython::Api& python, cpython::Object* code);

  // Holds a reference to each key, so that no other code can take its address.
  absl::flat_hash_map<cpython::Object*, std::string> names_;
  std::string unremembered_;
};

}  // namespace fleetprof::agent::python

#endif  // FLEETPROF_AGENT_SOURCES_PYTHON_FUNCTION_NAMES_H_
