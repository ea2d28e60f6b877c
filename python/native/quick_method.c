#include "python/native/quick_method.h"

#include <stddef.h>
#include <structmember.h>

// Vectorcall joined the stable ABI in 3.12, and is the same from 3.9.
#define HAVE_VECTORCALL (1UL << 11)
typedef PyObject* (*Vectorcall)(PyObject* callable, PyObject* const* arguments, size_t count, PyObject* keys);

// In the type's dictionary, `target` is the original method. Once bound, it is the object.
typedef struct Method {
  PyObject_HEAD Vectorcall vectorcall;
  QuickFunction function;
  PyObject* target;
  const PyTypeObject* owner;  // Only while unbound.
} Method;

static PyTypeObject* unbound_type;
static PyTypeObject* bound_type;

// Guarded by the GIL.
enum { kMaxSpares = 32 };
static Method* spares[kMaxSpares];
static int spare_count;

static PyObject* method_vectorcall(PyObject* method, PyObject* const* Py_UNUSED(arguments), size_t Py_UNUSED(count),
                                   PyObject* Py_UNUSED(keys)) {
  return ((Method*)method)->function(((Method*)method)->target);
}

static PyObject* method_call(PyObject* method, PyObject* Py_UNUSED(arguments), PyObject* Py_UNUSED(keywords)) {
  return method_vectorcall(method, NULL, 0, NULL);
}

static PyObject* make_method(PyTypeObject* type, QuickFunction function, PyObject* target) {
  Method* const method = spare_count > 0 ? spares[--spare_count] : PyObject_Malloc(sizeof(Method));
  if (method == NULL) return PyErr_NoMemory();
  method->vectorcall = method_vectorcall;
  method->function = function;
  method->target = new_reference(target);
  return PyObject_Init((PyObject*)method, type);
}

static void method_dealloc(Method* method) {
  Py_DECREF(method->target);
  Py_DECREF(Py_TYPE((PyObject*)method));
  if (spare_count < kMaxSpares) {
    spares[spare_count++] = method;
  } else {
    PyObject_Free(method);
  }
}

static PyObject* method_bind(Method* unbound, PyObject* object, PyObject* Py_UNUSED(type)) {
  if (object == NULL) return new_reference(unbound->target);
  if (Py_TYPE(object) == unbound->owner) return make_method(bound_type, unbound->function, object);
  return PyObject_CallMethod(unbound->target, "__get__", "(O)", object);  // It raises the usual error.
}

static PyObject* method_new(PyTypeObject* type, PyObject* Py_UNUSED(arguments), PyObject* Py_UNUSED(keywords)) {
  return PyErr_Format(PyExc_TypeError, "cannot create instances of %R", type);
}

static bool create_types(void) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Method, vectorcall), READONLY, NULL},
      {NULL},
  };
  static PyType_Slot unbound_slots[] = {
      {Py_tp_new, method_new},
      {Py_tp_dealloc, method_dealloc},
      {Py_tp_descr_get, method_bind},
      {0},
  };
  static PyType_Slot bound_slots[] = {
      {Py_tp_new, method_new},
      {Py_tp_dealloc, method_dealloc},
      {Py_tp_call, method_call},
      {Py_tp_members, members},
      {0},
  };
  static PyType_Spec unbound = {"fleetprof._Method", sizeof(Method), 0, Py_TPFLAGS_DEFAULT, unbound_slots};
  static PyType_Spec bound = {"fleetprof._BoundMethod", sizeof(Method), 0, Py_TPFLAGS_DEFAULT | HAVE_VECTORCALL,
                              bound_slots};
  if (unbound_type == NULL) unbound_type = (PyTypeObject*)PyType_FromSpec(&unbound);
  if (unbound_type != NULL && bound_type == NULL) bound_type = (PyTypeObject*)PyType_FromSpec(&bound);
  return bound_type != NULL;
}

bool quicken_method(PyObject* type, const char* name, QuickFunction function) {
  PyObject* const original = create_types() ? PyObject_GetAttrString(type, name) : NULL;
  PyObject* const quick = original != NULL ? make_method(unbound_type, function, original) : NULL;
  if (quick != NULL) ((Method*)quick)->owner = (PyTypeObject*)type;
  const bool ok = quick != NULL && PyObject_SetAttrString(type, name, quick) == 0;
  Py_XDECREF(quick);
  Py_XDECREF(original);
  return ok;
}
