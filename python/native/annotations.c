#include "python/native/annotations.h"

#include "python/native/scope.h"

// `@fleetprof.scope` with no parentheses.
static PyObject* decorate_by_own_name(int kind, PyObject* function) {
  PyObject* name = PyObject_GetAttrString(function, "__qualname__");
  if (name == NULL || !PyUnicode_Check(name)) {
    Py_XDECREF(name);
    PyErr_Clear();
    return PyErr_Format(PyExc_TypeError, "%R has no __qualname__, so give its scope a name", function);
  }
  PyObject* const scope = make_scope(&(Event){.kind = kind, .name = name});
  PyObject* const wrapper = scope != NULL ? PyObject_CallFunctionObjArgs(scope, function, NULL) : NULL;
  Py_XDECREF(scope);
  Py_DECREF(name);
  return wrapper;
}

static PyObject* any_scope(const char* function, int kind, PyObject* const* arguments, Py_ssize_t count,
                           PyObject* keys) {
  if (count != 1 || !PyUnicode_CheckExact(arguments[0])) {
    if (count == 1 && keys == NULL && PyCallable_Check(arguments[0])) return decorate_by_own_name(kind, arguments[0]);
    if (!check_call(function, arguments, count, 1)) return NULL;
  }
  return make_scope(&(Event){kind, arguments[0], NULL, keys, arguments + 1});
}

static PyObject* scope(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count, PyObject* keys) {
  return any_scope("scope", FLEETPROF_KIND_SCOPE, arguments, count, keys);
}

static PyObject* async_scope(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count,
                             PyObject* keys) {
  return any_scope("async_scope", FLEETPROF_KIND_ASYNC, arguments, count, keys);
}

static PyObject* step(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count, PyObject* keys) {
  if (!check_call("step", arguments, count, 2)) return NULL;
  PyObject* const integer = PyNumber_Index(arguments[1]);
  if (integer == NULL) return NULL;
  const fleetprof_arg number = fleetprof_int("", PyLong_AsLongLong(integer));
  Py_DECREF(integer);
  if (PyErr_Occurred() != NULL) return NULL;
  return make_scope(&(Event){FLEETPROF_KIND_STEP, arguments[0], &number, keys, arguments + 2});
}

static PyObject* record_moment(const Event* event) {
  fleetprof_range none;
  return !agent_recording() || record_event(event, &none) ? new_reference(Py_None) : NULL;
}

static PyObject* instant(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count, PyObject* keys) {
  if (!check_call("instant", arguments, count, 1)) return NULL;
  return record_moment(&(Event){FLEETPROF_KIND_INSTANT, arguments[0], NULL, keys, arguments + 1});
}

// A ring that leaves out annotations still has triggers.
static PyObject* trigger(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count, PyObject* keys) {
  if (!check_call("trigger", arguments, count, 1)) return NULL;
  fleetprof_range none;
  const Event event = {FLEETPROF_KIND_TRIGGER, arguments[0], NULL, keys, arguments + 1};
  return agent.record == NULL || record_event(&event, &none) ? new_reference(Py_None) : NULL;
}

static PyObject* counter(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count) {
  if (!check_call("counter", arguments, count, 2)) return NULL;
  const fleetprof_arg value = fleetprof_double("", PyFloat_AsDouble(arguments[1]));
  if (PyErr_Occurred() != NULL) return NULL;
  return record_moment(&(Event){.kind = FLEETPROF_KIND_COUNTER, .name = arguments[0], .own = &value});
}

static PyObject* any_flow(const char* function, int kind, PyObject* const* arguments, Py_ssize_t count) {
  if (!check_call(function, arguments, count, 2)) return NULL;
  PyObject* const integer = PyNumber_Index(arguments[1]);
  if (integer == NULL) return NULL;
  // The low 64 bits, so that a hash or a UUID will do.
  const fleetprof_arg id = fleetprof_uint("", PyLong_AsUnsignedLongLongMask(integer));
  Py_DECREF(integer);
  return record_moment(&(Event){.kind = kind, .name = arguments[0], .own = &id});
}

static PyObject* flow_out(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count) {
  return any_flow("flow_out", FLEETPROF_KIND_FLOW_OUT, arguments, count);
}

static PyObject* flow_in(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count) {
  return any_flow("flow_in", FLEETPROF_KIND_FLOW_IN, arguments, count);
}

static PyObject* recording(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(ignored)) {
  return PyBool_FromLong(agent_recording());
}

PyMethodDef annotation_functions[] = {
    {"scope", AS_METHOD(scope), METH_FASTCALL | METH_KEYWORDS,
     "scope(name, /, **arguments)\n--\n\nA range that nests in its thread. Use it in `with`, or as a decorator."},
    {"async_scope", AS_METHOD(async_scope), METH_FASTCALL | METH_KEYWORDS,
     "async_scope(name, /, **arguments)\n--\n\nA range that may overlap others, such as one with `await` in it."},
    {"step", AS_METHOD(step), METH_FASTCALL | METH_KEYWORDS,
     "step(name, number, /, **arguments)\n--\n\nA scope that is one step of the program."},
    {"instant", AS_METHOD(instant), METH_FASTCALL | METH_KEYWORDS,
     "instant(name, /, **arguments)\n--\n\nRecords a moment."},
    {"trigger", AS_METHOD(trigger), METH_FASTCALL | METH_KEYWORDS,
     "trigger(reason, /, **arguments)\n--\n\nRecords a moment, and has the flight recorder keep the time around it."},
    {"counter", AS_METHOD(counter), METH_FASTCALL, "counter(name, value, /)\n--\n\nRecords a sample of a counter."},
    {"flow_out", AS_METHOD(flow_out), METH_FASTCALL,
     "flow_out(name, id, /)\n--\n\nRecords the tail of an arrow, where work is handed off."},
    {"flow_in", AS_METHOD(flow_in), METH_FASTCALL,
     "flow_in(name, id, /)\n--\n\nRecords the head of the arrow with the same id, where the work is taken up."},
    {"recording", recording, METH_NOARGS,
     "recording()\n--\n\nWhether annotations are being recorded. Use it to skip computing costly arguments."},
    {NULL},
};
