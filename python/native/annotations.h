// The functions with which a program describes what it does. They work, and do nothing, without an agent.
#ifndef FLEETPROF_PYTHON_NATIVE_ANNOTATIONS_H_
#define FLEETPROF_PYTHON_NATIVE_ANNOTATIONS_H_

#include "python/native/python_api.h"

extern PyMethodDef annotation_functions[];

#endif  // FLEETPROF_PYTHON_NATIVE_ANNOTATIONS_H_
