// Turns Python objects into an event of the agent's.
//
// A program must behave the same whether or not it is being recorded. So whatever can be wrong with a call is checked
// every time, by the functions that raise, and recording itself raises nothing of its own.
#ifndef FLEETPROF_PYTHON_NATIVE_EVENT_H_
#define FLEETPROF_PYTHON_NATIVE_EVENT_H_

#include "python/native/python_api.h"
// After Python.h.
#include "python/native/agent.h"

// One more than the agent keeps, so that it counts an event with more as cut.
enum { kMaxArguments = 17 };

typedef struct Event {
  int kind;
  PyObject* name;            // A str.
  const fleetprof_arg* own;  // The number that the kind needs, or null.
  PyObject* keys;            // A tuple of str, or null.
  PyObject* const* values;   // One for each of the first kMaxArguments keys.
} Event;

// Raises TypeError unless there are `expected` positional arguments and the first is a str.
bool check_call(const char* function, PyObject* const* arguments, Py_ssize_t count, Py_ssize_t expected);

// How many of these keys' values are recorded.
static inline Py_ssize_t count_values(PyObject* keys) {
  const Py_ssize_t count = keys != NULL ? Py_SIZE(keys) : 0;
  return count < kMaxArguments ? count : kMaxArguments;
}

// Returns false only if a KeyboardInterrupt or the like arrived while a value's __str__ ran.
bool record_event(const Event* event, fleetprof_range* range);

#endif  // FLEETPROF_PYTHON_NATIVE_EVENT_H_
