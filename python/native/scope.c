#include "python/native/scope.h"

#include <pthread.h>

typedef struct Entry {
  fleetprof_range range;
  pthread_t thread;
} Entry;

typedef struct Scope {
  PyObject_HEAD PyObject* name;
  PyObject* keys;
  int kind;
  bool numbered;
  int64_t number;

  // One object may be entered again before it is left, by recursion or by other threads.
  Py_ssize_t entered;
  Py_ssize_t recorded;  // How many of those have an Entry, oldest first.
  Py_ssize_t capacity;
  Entry* entries;  // &first_entry until more are needed.
  Entry first_entry;

  PyObject* values[kMaxArguments];
} Scope;

static PyTypeObject* scope_type;

// A scope mostly lives for one `with`, so its memory is kept for the next. Guarded by the GIL.
enum { kMaxSpares = 32 };
static Scope* spares[kMaxSpares];
static int spare_count;

PyObject* make_scope(const Event* event) {
  Scope* const scope = spare_count > 0 ? spares[--spare_count] : PyObject_Malloc(sizeof(Scope));
  if (scope == NULL) return PyErr_NoMemory();
  PyObject_Init((PyObject*)scope, scope_type);
  scope->name = new_reference(event->name);
  scope->keys = event->keys;
  Py_XINCREF(scope->keys);
  for (Py_ssize_t i = count_values(event->keys); i-- > 0;) scope->values[i] = new_reference(event->values[i]);
  scope->kind = event->kind;
  scope->numbered = event->own != NULL;
  scope->number = scope->numbered ? event->own->value.i : 0;
  scope->entered = scope->recorded = 0;
  scope->capacity = 1;
  scope->entries = &scope->first_entry;
  return (PyObject*)scope;
}

static void scope_dealloc(Scope* scope) {
  while (scope->recorded > 0) agent.end_recorded(scope->entries[--scope->recorded].range);
  if (scope->entries != &scope->first_entry) PyMem_Free(scope->entries);
  for (Py_ssize_t i = count_values(scope->keys); i-- > 0;) Py_DECREF(scope->values[i]);
  Py_XDECREF(scope->keys);
  Py_DECREF(scope->name);
  Py_DECREF(Py_TYPE((PyObject*)scope));
  if (spare_count < kMaxSpares) {
    spares[spare_count++] = scope;
  } else {
    PyObject_Free(scope);
  }
}

static bool make_room(Scope* scope) {
  if (scope->recorded < scope->capacity) return true;
  Entry* const entries = PyMem_Calloc(2 * (size_t)scope->capacity, sizeof(Entry));
  if (entries == NULL) return false;
  for (Py_ssize_t i = 0; i < scope->recorded; ++i) entries[i] = scope->entries[i];
  if (scope->entries != &scope->first_entry) PyMem_Free(scope->entries);
  scope->entries = entries;
  scope->capacity *= 2;
  return true;
}

static PyObject* scope_enter(Scope* scope, PyObject* Py_UNUSED(ignored)) {
  if (agent_recording()) {
    const fleetprof_arg number = fleetprof_int("", scope->number);
    const Event event = {scope->kind, scope->name, scope->numbered ? &number : NULL, scope->keys, scope->values};
    fleetprof_range range;
    if (!record_event(&event, &range)) return NULL;
    if (range.opaque_record != NULL && make_room(scope))
      scope->entries[scope->recorded++] = (Entry){range, pthread_self()};
  }
  ++scope->entered;
  return new_reference((PyObject*)scope);
}

// This thread's latest entry. A thread that has none either entered before the recording began, or is finishing what
// another began, as happens in a generator.
static Py_ssize_t find_entry(const Scope* scope) {
  if (scope->entered == 1) return 0;
  for (Py_ssize_t i = scope->recorded; i-- > 0;) {
    if (pthread_equal(scope->entries[i].thread, pthread_self())) return i;
  }
  return scope->recorded >= scope->entered ? 0 : -1;
}

static PyObject* scope_exit(Scope* scope, PyObject* const* Py_UNUSED(arguments), Py_ssize_t Py_UNUSED(count)) {
  const Py_ssize_t index = scope->recorded > 0 ? find_entry(scope) : -1;
  if (index >= 0) {
    agent.end_recorded(scope->entries[index].range);
    --scope->recorded;
    for (Py_ssize_t i = index; i < scope->recorded; ++i) scope->entries[i] = scope->entries[i + 1];
  }
  if (scope->entered > 0) --scope->entered;
  return new_reference(Py_None);
}

static PyObject* scope_copy(Scope* scope, PyObject* overlaps) {
  const fleetprof_arg number = fleetprof_int("", scope->number);
  const int kind = overlaps == Py_True && scope->kind == FLEETPROF_KIND_SCOPE ? FLEETPROF_KIND_ASYNC : scope->kind;
  return make_scope(&(Event){kind, scope->name, scope->numbered ? &number : NULL, scope->keys, scope->values});
}

static PyObject* scope_call(PyObject* scope, PyObject* arguments, PyObject* keywords) {
  static char* names[] = {"", NULL};
  PyObject* function = NULL;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:Scope", names, &function)) return NULL;
  PyObject* const module = PyImport_ImportModule("fleetprof._decorate");
  PyObject* const wrapper = module != NULL ? PyObject_CallMethod(module, "decorate", "OO", scope, function) : NULL;
  Py_XDECREF(module);
  return wrapper;
}

static PyObject* scope_repr(Scope* scope) { return PyUnicode_FromFormat("<fleetprof.Scope %R>", scope->name); }

static PyObject* scope_new(PyTypeObject* Py_UNUSED(type), PyObject* Py_UNUSED(arguments),
                           PyObject* Py_UNUSED(keywords)) {
  PyErr_SetString(PyExc_TypeError, "call fleetprof.scope(), async_scope() or step() to make a Scope");
  return NULL;
}

PyObject* create_scope_type(void) {
  static PyMethodDef methods[] = {
      {"__enter__", AS_METHOD(scope_enter), METH_NOARGS, NULL},
      {"__exit__", AS_METHOD(scope_exit), METH_FASTCALL, NULL},
      {"_copy", AS_METHOD(scope_copy), METH_O, NULL},
      {NULL},
  };
  static PyType_Slot slots[] = {
      {Py_tp_doc, "Records a range as a context manager, or each call of a function as a decorator."},
      {Py_tp_new, scope_new},
      {Py_tp_dealloc, scope_dealloc},
      {Py_tp_call, scope_call},
      {Py_tp_repr, scope_repr},
      {Py_tp_methods, methods},
      {0},
  };
  static PyType_Spec spec = {"fleetprof.Scope", sizeof(Scope), 0, Py_TPFLAGS_DEFAULT, slots};
  scope_type = (PyTypeObject*)PyType_FromSpec(&spec);
  return scope_type != NULL ? new_reference((PyObject*)scope_type) : NULL;
}
