#include "agent/sources/cpython/api.h"

#include <cstdlib>

#include "agent/sources/loaded_library.h"

namespace fleetprof::agent::cpython {
namespace {

constexpr char kLandmark[] = "Py_IsInitialized";

void BindFunctions(LoadedLibrary& library, Api& api) {
#define FLEETPROF_REQUIRE(name) library.Require(#name, api.name)
  FLEETPROF_REQUIRE(Py_AddPendingCall);
  FLEETPROF_REQUIRE(PyGILState_Ensure);
  FLEETPROF_REQUIRE(PyGILState_Release);
  FLEETPROF_REQUIRE(PyEval_SaveThread);
  FLEETPROF_REQUIRE(PyEval_RestoreThread);
  FLEETPROF_REQUIRE(Py_IncRef);
  FLEETPROF_REQUIRE(Py_DecRef);
  FLEETPROF_REQUIRE(PyErr_Clear);
  FLEETPROF_REQUIRE(PyObject_GetAttrString);
  FLEETPROF_REQUIRE(PyObject_CallMethod);
  FLEETPROF_REQUIRE(PyObject_Type);
  FLEETPROF_REQUIRE(PyMapping_GetItemString);
  FLEETPROF_REQUIRE(PyCFunction_NewEx);
  FLEETPROF_REQUIRE(PyUnicode_AsEncodedString);
  FLEETPROF_REQUIRE(PyBytes_AsStringAndSize);
  FLEETPROF_REQUIRE(PyLong_AsLong);
  FLEETPROF_REQUIRE(PyImport_ImportModule);
  FLEETPROF_REQUIRE(PySys_GetObject);
  FLEETPROF_REQUIRE(PyEval_GetFrame);
  FLEETPROF_REQUIRE(PyFrame_GetBack);
  FLEETPROF_REQUIRE(PyFrame_GetCode);
  FLEETPROF_REQUIRE(PyFrame_GetLineNumber);
  FLEETPROF_REQUIRE(PyDict_Keys);
  FLEETPROF_REQUIRE(PyDict_GetItem);
  FLEETPROF_REQUIRE(PyList_Size);
  FLEETPROF_REQUIRE(PyList_GetItem);
  library.Require("_Py_NoneStruct", api.none);
  if (api.minor_version >= 10) {
    FLEETPROF_REQUIRE(PyGC_Disable);
    FLEETPROF_REQUIRE(PyGC_Enable);
  }
  if (api.has_monitoring()) {
    FLEETPROF_REQUIRE(PyFrame_GetVarString);
  } else {
    FLEETPROF_REQUIRE(PyThreadState_Get);
    FLEETPROF_REQUIRE(PyInterpreterState_Main);
    FLEETPROF_REQUIRE(PyInterpreterState_ThreadHead);
    FLEETPROF_REQUIRE(PyThreadState_Next);
    library.Require("_PyEval_SetProfile", api.PyEval_SetProfileOf);
  }
#undef FLEETPROF_REQUIRE
}

}  // namespace

bool Api::IsLoaded(ForkGate& fork_gate) { return FindExport(fork_gate, kLandmark).has_value(); }

absl::StatusOr<Api> Api::Find(ForkGate& fork_gate) {
  const std::optional<FoundSymbol> found = FindExport(fork_gate, kLandmark);
  if (!found) return absl::UnavailableError("the process does not run CPython");
  absl::StatusOr<LoadedLibrary> library = LoadedLibrary::Pin(found->path);
  if (!library.ok()) return library.status();

  Api api{};
  const char* (*get_version)() = nullptr;
  if (!library->Bind(kLandmark, api.Py_IsInitialized) || !library->Bind("Py_GetVersion", get_version)) {
    return absl::FailedPreconditionError("this Python does not export Py_GetVersion");
  }
  if (api.Py_IsInitialized() == 0) return absl::UnavailableError("Python is loaded but is not running");

  const std::string banner = get_version();
  api.version = banner.substr(0, banner.find(' '));
  api.minor_version = banner.starts_with("3.") ? static_cast<int>(std::strtol(banner.c_str() + 2, nullptr, 10)) : 0;
  const std::string name = "Python " + api.version;
  if (api.minor_version < 9) return absl::FailedPreconditionError(name + " is too old: tracing needs 3.9 or later");
  if (banner.find("free-threading") != std::string::npos) {
    return absl::FailedPreconditionError(name + " is a free-threaded build, which cannot be traced");
  }
  BindFunctions(*library, api);
  if (!library->missing().empty())
    return absl::FailedPreconditionError(name + " does not export " + library->missing());
  return api;
}

Ref Ref::Borrow(const Api& python, Object* borrowed) {
  if (borrowed != nullptr) python.Py_IncRef(borrowed);
  return {python, borrowed};
}

Ref Ref::Module(const Api& python, const char* name) {
  return Borrow(python, python.PySys_GetObject("modules")).Item(name);
}

std::string Ref::Text() const {
  if (object_ == nullptr) return {};
  const Ref bytes(*python_, python_->PyUnicode_AsEncodedString(object_, "utf-8", "backslashreplace"));
  char* data = nullptr;
  ssize_t size = 0;
  if (!bytes || python_->PyBytes_AsStringAndSize(bytes.get(), &data, &size) != 0) return {};
  return {data, static_cast<size_t>(size)};
}

long Ref::Number() const {
  const long number = object_ != nullptr ? python_->PyLong_AsLong(object_) : -1;
  if (number == -1) python_->PyErr_Clear();
  return number;
}

}  // namespace fleetprof::agent::cpython
