// fleetprof.Scope: a context manager that records a range, and a decorator.
#ifndef FLEETPROF_PYTHON_NATIVE_SCOPE_H_
#define FLEETPROF_PYTHON_NATIVE_SCOPE_H_

#include "python/native/event.h"

// Returns a new reference to the type. Call it before make_scope.
PyObject* create_scope_type(void);

// Keeps what the event refers to, and records it whenever the scope is entered.
PyObject* make_scope(const Event* event);

#endif  // FLEETPROF_PYTHON_NATIVE_SCOPE_H_
