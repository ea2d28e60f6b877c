// Methods that are cheap to bind. A `with` binds __enter__ and __exit__ every time, and CPython's own bound methods
// cost more to make than all the rest of an idle scope.
#ifndef FLEETPROF_PYTHON_NATIVE_QUICK_METHOD_H_
#define FLEETPROF_PYTHON_NATIVE_QUICK_METHOD_H_

#include "python/native/python_api.h"
// After Python.h.
#include <stdbool.h>

// It ignores the call's arguments.
typedef PyObject* (*QuickFunction)(PyObject* self);

// Speeds up a method that `type` has. Looked up on the type and not on an object, it is still the original.
bool quicken_method(PyObject* type, const char* name, QuickFunction function);

#endif  // FLEETPROF_PYTHON_NATIVE_QUICK_METHOD_H_
