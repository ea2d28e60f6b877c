// fleetprof._native: the annotations, and bare calls of the agent that fleetprof/_session.py dresses.

#include "python/native/annotations.h"
#include "python/native/scope.h"

static PyObject* decode(const char* text) { return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"); }

// An agent that starts may wait for its sources, and those for the GIL. So it is let go here and below.
static PyObject* connect_agent(PyObject* Py_UNUSED(module), PyObject* arguments) {
  const char* path = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(arguments, "z#", &path, &size)) return NULL;
  Agent found;
  PyThreadState* const state = PyEval_SaveThread();
  const char* const problem = agent_find(path, &found);
  PyEval_RestoreThread(state);
  if (problem != NULL) return PyErr_Format(PyExc_OSError, "%s", problem);
  agent = found;
  return decode(agent.version());
}

static bool require_agent(void) {
  if (agent.version == NULL) PyErr_SetString(PyExc_OSError, "the agent is not loaded");
  return agent.version != NULL;
}

static PyObject* outcome(int code, const char* text) { return Py_BuildValue("iy", code, text); }

static PyObject* start(PyObject* Py_UNUSED(module), PyObject* arguments) {
  fleetprof_options options = FLEETPROF_OPTIONS_INIT;
  unsigned long long buffer_bytes = 0;
  int light = 0;
  if (!require_agent() || !PyArg_ParseTuple(arguments, "zKzppp:start", &options.sources, &buffer_bytes,
                                            &options.step_scope, &options.record_shapes, &light, &options.force)) {
    return NULL;
  }
  options.light = light;
  options.buffer_bytes = buffer_bytes;
  PyThreadState* const state = PyEval_SaveThread();
  const int code = agent.start(&options);
  PyEval_RestoreThread(state);
  return outcome(code, agent.last_error());
}

static PyObject* stop(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(ignored)) {
  if (!require_agent()) return NULL;
  PyThreadState* const state = PyEval_SaveThread();
  const int code = agent.stop();
  PyEval_RestoreThread(state);
  return outcome(code, agent.last_error());
}

static PyObject* save(PyObject* Py_UNUSED(module), PyObject* arguments) {
  const char* logdir = NULL;
  if (!require_agent() || !PyArg_ParseTuple(arguments, "y:save", &logdir)) return NULL;
  PyThreadState* const state = PyEval_SaveThread();
  const int code = agent.save(logdir);
  PyEval_RestoreThread(state);
  return outcome(code, code == FLEETPROF_OK ? agent.last_saved() : agent.last_error());
}

static PyObject* set_label(PyObject* Py_UNUSED(module), PyObject* arguments) {
  const char* key = NULL;
  const char* value = NULL;
  if (!PyArg_ParseTuple(arguments, "sz:set_label", &key, &value)) return NULL;
  if (agent.set_label != NULL) {
    PyThreadState* const state = PyEval_SaveThread();
    agent.set_label(key, value);
    PyEval_RestoreThread(state);
  }
  return new_reference(Py_None);
}

static PyObject* session_active(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(ignored)) {
  return PyBool_FromLong(agent.session_active != NULL && agent.session_active());
}

static PyMethodDef agent_functions[] = {
    {"connect", connect_agent, METH_VARARGS, NULL},
    {"start", start, METH_VARARGS, NULL},
    {"stop", stop, METH_NOARGS, NULL},
    {"save", save, METH_VARARGS, NULL},
    {"set_label", set_label, METH_VARARGS,
     "set_label(key, value, /)\n--\n\nLabels the process in its status and its traces. None removes the label."},
    {"session_active", session_active, METH_NOARGS,
     "session_active()\n--\n\nWhether a session is running, whoever started it. Cheap, and cannot fail."},
    {NULL},
};

PyMODINIT_FUNC PyInit__native(void) {  // NOLINT(bugprone-reserved-identifier): Python chooses the name.
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fleetprof._native", NULL, -1, agent_functions};
  PyObject* const module = PyModule_Create(&definition);
  if (module == NULL) return NULL;
  PyObject* const scope_type = create_scope_type();
  if (scope_type != NULL && PyModule_AddFunctions(module, annotation_functions) == 0 &&
      PyModule_AddObject(module, "Scope", scope_type) == 0) {
    return module;
  }
  Py_XDECREF(scope_type);
  Py_DECREF(module);
  return NULL;
}
