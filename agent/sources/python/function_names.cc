#include "agent/sources/python/function_names.h"

#include <memory>
#include <new>
#include <utility>

namespace fleetprof::agent::python {
namespace {

// A program that compiles code as it runs has no end of functions. Those past this many are named at every call.
constexpr size_t kMaxRemembered = 20'000;

}  // namespace

std::string FunctionName(std::string_view function, std::string_view path, long line) {
  size_t slash = path.rfind('/');
  if (path.ends_with("/__init__.py") && slash > 0) slash = path.rfind('/', slash - 1);
  if (slash != std::string_view::npos) path.remove_prefix(slash + 1);
  return std::string(function).append(" (").append(path).append(":").append(std::to_string(line)).append(")");
}

const std::string& FunctionNames::Learn(const cpython::Api& python, cpython::Object* code) {
  const cpython::Ref object = cpython::Ref::Borrow(python, code);
  std::string name = FunctionName(object.Attribute(python.minor_version >= 11 ? "co_qualname" : "co_name").Text(),
                                  object.Attribute("co_filename").Text(), object.Attribute("co_firstlineno").Number());
  if (names_.size() >= kMaxRemembered) return unremembered_ = std::move(name);
  try {
    const auto [entry, added] = names_.try_emplace(code, std::move(name));
    if (added) python.Py_IncRef(code);
    return entry->second;
  } catch (const std::bad_alloc&) {
    // A table of Abseil's that fails to grow cannot even be destroyed.
    std::construct_at(&names_);
    throw;
  }
}

void FunctionNames::Forget(const cpython::Api& python) {
  // Freeing code can run Python, and so let other threads in.
  const auto names = std::exchange(names_, {});
  for (const auto& [code, name] : names) python.Py_DecRef(code);
}

}  // namespace fleetprof::agent::python
