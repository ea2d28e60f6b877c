// The functions of CPython that the sources call, found at run time. No object's layout is assumed.
#ifndef FLEETPROF_AGENT_SOURCES_CPYTHON_API_H_
#define FLEETPROF_AGENT_SOURCES_CPYTHON_API_H_

#include <sys/types.h>

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "agent/sources/source.h"

namespace fleetprof::agent::cpython {

struct Object;
struct ThreadState;
struct Interpreter;

// A PyMethodDef for a function that takes its arguments as an array. It must outlive the interpreter.
struct FunctionDefinition {
  const char* name;
  Object* (*call)(Object* self, Object* const* arguments, ssize_t count);
  int flags = 0x80;  // METH_FASTCALL
  const char* doc = nullptr;
};

using ProfileFunction = int (*)(Object* data, Object* frame, int event, Object* argument);

// Each member is named for the function that it points to. All but the first three need the GIL.
struct Api {
  // Whether a CPython is in the process. Quick, and calls none of it.
  static bool IsLoaded(ForkGate& fork_gate);

  // UNAVAILABLE if there is none, or it has not started. Another error if it is one that cannot be traced.
  static absl::StatusOr<Api> Find(ForkGate& fork_gate);

  int (*Py_IsInitialized)();
  int (*Py_AddPendingCall)(int (*)(void*), void*);
  int (*PyGILState_Ensure)();
  void (*PyGILState_Release)(int);
  ThreadState* (*PyEval_SaveThread)();
  void (*PyEval_RestoreThread)(ThreadState*);

  void (*Py_IncRef)(Object*);
  void (*Py_DecRef)(Object*);
  void (*PyErr_Clear)();
  Object* (*PyObject_GetAttrString)(Object*, const char*);
  Object* (*PyObject_CallMethod)(Object*, const char*, const char*, ...);
  Object* (*PyObject_Type)(Object*);
  Object* (*PyMapping_GetItemString)(Object*, const char*);
  Object* (*PyCFunction_NewEx)(const FunctionDefinition*, Object*, Object*);
  Object* (*PyUnicode_AsEncodedString)(Object*, const char*, const char*);
  int (*PyBytes_AsStringAndSize)(Object*, char**, ssize_t*);
  long (*PyLong_AsLong)(Object*);
  Object* (*PyImport_ImportModule)(const char*);
  Object* (*PySys_GetObject)(const char*);
  Object* (*PyEval_GetFrame)();
  Object* (*PyFrame_GetBack)(Object*);
  Object* (*PyFrame_GetCode)(Object*);
  int (*PyFrame_GetLineNumber)(Object*);
  Object* (*PyDict_Keys)(Object*);
  Object* (*PyDict_GetItem)(Object*, Object*);
  ssize_t (*PyList_Size)(Object*);
  Object* (*PyList_GetItem)(Object*, ssize_t);
  Object* none;

  // From 3.10, and null before.
  int (*PyGC_Disable)();
  int (*PyGC_Enable)();

  // From 3.12.
  Object* (*PyFrame_GetVarString)(Object*, const char*);

  // Before 3.12.
  ThreadState* (*PyThreadState_Get)();
  Interpreter* (*PyInterpreterState_Main)();
  ThreadState* (*PyInterpreterState_ThreadHead)(Interpreter*);
  ThreadState* (*PyThreadState_Next)(ThreadState*);
  int (*PyEval_SetProfileOf)(ThreadState*, ProfileFunction, Object*);  // _PyEval_SetProfile

  std::string version;  // "3.12.4"
  int minor_version;

  bool has_monitoring() const { return minor_version >= 12; }

  // What a callback returns.
  Object* NewNone() const {
    Py_IncRef(none);
    return none;
  }
};

// Owns a reference, or is empty because a call failed. The exception is then cleared, and whatever is asked of an
// empty Ref is empty too. Needs the GIL.
//
//   const std::string name = Ref::Module(python, "torch").Attribute("__version__").Text();
class Ref {
 public:
  Ref(const Api& python, Object* owned) : python_(&python), object_(owned) {
    if (owned == nullptr) python.PyErr_Clear();
  }
  Ref(Ref&& other) noexcept : python_(other.python_), object_(other.Release()) {}
  Ref& operator=(Ref&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  // Dropping a reference can run Python code, in which a thread may be ended by unwinding.
  ~Ref() noexcept(false) {
    if (object_ != nullptr) python_->Py_DecRef(object_);
  }

  static Ref Borrow(const Api& python, Object* borrowed);

  // A module that the application has imported, or is importing.
  static Ref Module(const Api& python, const char* name);

  explicit operator bool() const { return object_ != nullptr; }
  Object* get() const { return object_; }
  Object* Release() { return std::exchange(object_, nullptr); }

  Ref Attribute(const char* name) const {
    return {*python_, object_ != nullptr ? python_->PyObject_GetAttrString(object_, name) : nullptr};
  }
  Ref Item(const char* key) const {
    return {*python_, object_ != nullptr ? python_->PyMapping_GetItemString(object_, key) : nullptr};
  }

  // `format` is that of Py_BuildValue.
  template <typename... Arguments>
  Ref Call(const char* method, const char* format, Arguments... arguments) const {
    if (object_ == nullptr) return {*python_, nullptr};
    return {*python_, python_->PyObject_CallMethod(object_, method, format, arguments...)};
  }

  // A str as UTF-8. Empty for anything else.
  std::string Text() const;

  // An int, or -1.
  long Number() const;

 private:
  const Api* python_;
  Object* object_;
};

}  // namespace fleetprof::agent::cpython

#endif  // FLEETPROF_AGENT_SOURCES_CPYTHON_API_H_
