#include "python/native/event.h"

// The objects whose bytes an event points to: its name, and a key and a value for each argument.
typedef struct Held {
  PyObject* objects[1 + 3 * kMaxArguments];
  int count;
} Held;

static PyObject* hold(Held* held, PyObject* object) {
  if (object != NULL) held->objects[held->count++] = object;
  return object;
}

// Swallows a failure of the application's conversion methods, but not a request to exit.
static void forgive(void) {
  if (PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
}

static const char* utf8(PyObject* text, Py_ssize_t* size, Held* held) {
  const char* const direct = PyUnicode_AsUTF8AndSize(text, size);
  if (direct != NULL) return direct;
  PyErr_Clear();  // It has a lone surrogate, as file names may.
  PyObject* const escaped = hold(held, PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
  if (escaped == NULL) PyErr_Clear();
  *size = escaped != NULL ? PyBytes_Size(escaped) : 0;
  return escaped != NULL ? PyBytes_AsString(escaped) : "";
}

static bool to_integer(const char* key, PyObject* integer, fleetprof_arg* arg) {
  int overflow = 0;
  *arg = fleetprof_int(key, PyLong_AsLongLongAndOverflow(integer, &overflow));
  if (overflow <= 0) return overflow == 0;
  *arg = fleetprof_uint(key, PyLong_AsUnsignedLongLong(integer));
  if (PyErr_Occurred() == NULL) return true;
  PyErr_Clear();
  return false;
}

static fleetprof_arg to_arg(const char* key, PyObject* value, Held* held) {
  fleetprof_arg arg;
  if (PyLong_Check(value)) {
    if (to_integer(key, value, &arg)) return arg;
  } else if (PyUnicode_Check(value)) {
    Py_ssize_t size = 0;
    const char* const text = utf8(value, &size, held);
    return fleetprof_string_n(key, text, (size_t)size);
  } else if (PyFloat_Check(value)) {
    return fleetprof_double(key, PyFloat_AsDouble(value));
  } else if (PyIndex_Check(value)) {
    PyObject* const integer = PyNumber_Index(value);
    const bool fits = integer != NULL && to_integer(key, integer, &arg);
    Py_XDECREF(integer);
    if (fits) return arg;
    if (integer == NULL) forgive();
  }
  PyObject* const text = PyErr_Occurred() == NULL ? hold(held, PyObject_Str(value)) : NULL;
  if (text != NULL) return to_arg(key, text, held);
  forgive();
  return fleetprof_string(key, "<unprintable>");
}

bool check_call(const char* function, PyObject* const* arguments, Py_ssize_t count, Py_ssize_t expected) {
  if (count != expected) {
    PyErr_Format(PyExc_TypeError, "fleetprof.%s() takes %zd positional argument%s but was given %zd", function,
                 expected, expected == 1 ? "" : "s", count);
    return false;
  }
  if (PyUnicode_CheckExact(arguments[0]) || PyUnicode_Check(arguments[0])) return true;
  PyErr_Format(PyExc_TypeError, "fleetprof.%s() needs a str as its name, not %R", function, Py_TYPE(arguments[0]));
  return false;
}

bool record_event(const Event* event, fleetprof_range* range) {
  Held held;
  held.count = 0;
  Py_ssize_t name_size = 0;
  const char* const name = utf8(event->name, &name_size, &held);

  fleetprof_arg args[1 + kMaxArguments];
  size_t count = 0;
  if (event->own != NULL) args[count++] = *event->own;
  bool ok = true;
  for (Py_ssize_t i = 0, values = count_values(event->keys); ok && i < values; ++i) {
    Py_ssize_t key_size = 0;
    const char* const key = utf8(PyTuple_GetItem(event->keys, i), &key_size, &held);
    args[count] = to_arg(key, event->values[i], &held);
    ok = args[count++].type != FLEETPROF_STRING || PyErr_Occurred() == NULL;
  }
  if (ok) {
    *range = event->kind == FLEETPROF_KIND_SCOPE && count == 0
                 ? agent.record_scope(name, (size_t)name_size)
                 : agent.record(event->kind, name, (size_t)name_size, args, count);
  }
  while (held.count > 0) Py_DECREF(held.objects[--held.count]);
  return ok;
}
