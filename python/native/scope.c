#include "python/native/scope.h"

#include <pthread.h>

#include "python/native/quick_method.h"

typedef struct Entry {
  fleetprof_range range;
  pthread_t thread;
} Entry;

typedef struct Scope {
  PyObject_HEAD PyObject* name;
  PyObject* keys;
  int kind;
  bool numbered;
  bool tracked;  // By the garbage collector.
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

static bool can_hold_references(PyObject* value) {
  return !PyLong_CheckExact(value) && !PyUnicode_CheckExact(value) && !PyFloat_CheckExact(value);
}

PyObject* make_scope(const Event* event) {
  Scope* const scope = spare_count > 0 ? (Scope*)PyObject_Init((PyObject*)spares[--spare_count], scope_type)
                                       : PyObject_GC_New(Scope, scope_type);
  if (scope == NULL) return NULL;
  scope->name = new_reference(event->name);
  scope->keys = event->keys;
  Py_XINCREF(scope->keys);
  scope->tracked = false;
  for (Py_ssize_t i = count_values(event->keys); i-- > 0;) {
    scope->values[i] = new_reference(event->values[i]);
    scope->tracked |= can_hold_references(event->values[i]);
  }
  scope->kind = event->kind;
  scope->numbered = event->own != NULL;
  scope->number = scope->numbered ? event->own->value.i : 0;
  scope->entered = scope->recorded = 0;
  scope->capacity = 1;
  scope->entries = &scope->first_entry;
  if (scope->tracked) PyObject_GC_Track(scope);
  return (PyObject*)scope;
}

static int scope_traverse(Scope* scope, visitproc visit, void* arg) {
  for (Py_ssize_t i = count_values(scope->keys); i-- > 0;) Py_VISIT(scope->values[i]);
  Py_VISIT(Py_TYPE((PyObject*)scope));
  return 0;
}

static void scope_dealloc(Scope* scope) {
  if (scope->tracked) PyObject_GC_UnTrack(scope);
  while (scope->recorded > 0) agent.end_recorded(scope->entries[--scope->recorded].range);
  if (scope->entries != &scope->first_entry) PyMem_Free(scope->entries);
  for (Py_ssize_t i = count_values(scope->keys); i-- > 0;) Py_DECREF(scope->values[i]);
  Py_XDECREF(scope->keys);
  Py_DECREF(scope->name);
  Py_DECREF(Py_TYPE((PyObject*)scope));
  if (spare_count < kMaxSpares) {
    spares[spare_count++] = scope;
  } else {
    PyObject_GC_Del(scope);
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

static PyObject* scope_enter(PyObject* self) {
  Scope* const scope = (Scope*)self;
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

static PyObject* scope_exit(PyObject* self) {
  Scope* const scope = (Scope*)self;
  const Py_ssize_t index = scope->recorded > 0 ? find_entry(scope) : -1;
  if (index >= 0) {
    agent.end_recorded(scope->entries[index].range);
    --scope->recorded;
    for (Py_ssize_t i = index; i < scope->recorded; ++i) scope->entries[i] = scope->entries[i + 1];
  }
  if (scope->entered > 0) --scope->entered;
  return new_reference(Py_None);
}

static PyObject* enter_method(PyObject* self, PyObject* Py_UNUSED(ignored)) { return scope_enter(self); }
static PyObject* exit_method(PyObject* self, PyObject* Py_UNUSED(arguments)) { return scope_exit(self); }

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
      {"__enter__", enter_method, METH_NOARGS, NULL},
      {"__exit__", exit_method, METH_VARARGS, NULL},
      {"_copy", AS_METHOD(scope_copy), METH_O, NULL},
      {NULL},
  };
  static PyType_Slot slots[] = {
      {Py_tp_doc, "Records a range as a context manager, or each call of a function as a decorator."},
      {Py_tp_new, scope_new},
      {Py_tp_dealloc, scope_dealloc},
      {Py_tp_traverse, scope_traverse},
      {Py_tp_call, scope_call},
      {Py_tp_repr, scope_repr},
      {Py_tp_methods, methods},
      {0},
  };
  static PyType_Spec spec = {"fleetprof.Scope", sizeof(Scope), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, slots};
  PyObject* const type = PyType_FromSpec(&spec);
  scope_type = (PyTypeObject*)type;
  const bool ok =
      type != NULL && quicken_method(type, "__enter__", scope_enter) && quicken_method(type, "__exit__", scope_exit);
  return ok ? new_reference(type) : NULL;
}
