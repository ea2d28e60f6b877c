// Python.h, limited to what one binary can use in every CPython from 3.9. Include it before any other header.
#ifndef FLEETPROF_PYTHON_NATIVE_PYTHON_API_H_
#define FLEETPROF_PYTHON_NATIVE_PYTHON_API_H_

#define Py_LIMITED_API 0x03090000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

// These joined the stable ABI in 3.10, and are the same in 3.9.
#ifndef METH_FASTCALL
#define METH_FASTCALL 0x80
#endif
PyAPI_FUNC(const char*) PyUnicode_AsUTF8AndSize(PyObject* text, Py_ssize_t* size);

// A PyMethodDef holds functions of every signature under one type.
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

// Use this and not Py_RETURN_NONE, which in newer headers takes no reference.
static inline PyObject* new_reference(PyObject* object) {
  Py_INCREF(object);
  return object;
}

#endif  // FLEETPROF_PYTHON_NATIVE_PYTHON_API_H_
