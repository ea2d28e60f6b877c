// What the loader asks of any driver: a table of functions for each kind of object. Most stay empty.

#include "tests/level_zero/objects.h"

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define FILLED(Name, name)                                                                  \
  ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t, ze_##name##_dditable_t* table) { \
    standin::Fill(*table);                                                                  \
    return ZE_RESULT_SUCCESS;                                                               \
  }

extern "C" {

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t /*version*/, ze_global_dditable_t* table) {
  table->pfnInit = [](ze_init_flags_t) { return ZE_RESULT_SUCCESS; };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t* table) {
  standin::Fill(*table, version);
  return ZE_RESULT_SUCCESS;
}

FILLED(Driver, driver)
FILLED(Device, device)
FILLED(Context, context)
FILLED(Mem, mem)
FILLED(Module, module)
FILLED(Kernel, kernel)
FILLED(EventPool, event_pool)
FILLED(Event, event)
FILLED(Fence, fence)
FILLED(CommandQueue, command_queue)
FILLED(CommandListExp, command_list_exp)

ze_result_t standin_empty_table() { return ZE_RESULT_SUCCESS; }

}  // extern "C"
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)

// Each of these names, with "ProcAddrTable" after it, is another for standin_empty_table.
asm(".irp name, "
    "zeGetRTASBuilderExp, zeGetRTASParallelOperationExp, zeGetDriverExp, zeGetDeviceExp, zeGetImage, zeGetImageExp, "
    "zeGetMemExp, zeGetEventExp, zeGetModuleBuildLog, zeGetKernelExp, zeGetSampler, zeGetPhysicalMem, "
    "zeGetVirtualMem, zeGetFabricVertexExp, zeGetFabricEdgeExp, zetGetMetricProgrammableExp, zetGetMetricTracerExp, "
    "zetGetMetricDecoderExp, zetGetDevice, zetGetDeviceExp, zetGetContext, zetGetCommandList, zetGetModule, "
    "zetGetKernel, zetGetMetric, zetGetMetricExp, zetGetMetricGroup, zetGetMetricGroupExp, zetGetMetricStreamer, "
    "zetGetMetricQueryPool, zetGetMetricQuery, zetGetTracerExp, zetGetDebug, zesGetGlobal, zesGetDevice, "
    "zesGetDeviceExp, zesGetDriver, zesGetDriverExp, zesGetOverclock, zesGetScheduler, zesGetPerformanceFactor, "
    "zesGetPower, zesGetFrequency, zesGetEngine, zesGetStandby, zesGetFirmware, zesGetFirmwareExp, zesGetMemory, "
    "zesGetFabricPort, zesGetTemperature, zesGetPsu, zesGetFan, zesGetLed, zesGetRas, zesGetRasExp, "
    "zesGetDiagnostics, zesGetVFManagementExp\n"
    ".globl \\name\\()ProcAddrTable\n"
    ".set \\name\\()ProcAddrTable, standin_empty_table\n"
    ".endr");
