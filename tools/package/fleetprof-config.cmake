# find_package(fleetprof) defines:
#   fleetprof::fleetprof   the agent and its header, to link
#   fleetprof::headers     the headers alone, for a plug-in
#   fleetprof::command     the command, for add_test and add_custom_command
if(TARGET fleetprof::fleetprof)
  return()
endif()

get_filename_component(fleetprof_PREFIX "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(fleetprof_PREFIX "${fleetprof_PREFIX}/../../.." ABSOLUTE)

add_library(fleetprof::headers INTERFACE IMPORTED)
set_target_properties(fleetprof::headers PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${fleetprof_PREFIX}/include")
# Asking for a language that the project does not use is an error in older versions of CMake.
if(CMAKE_C_COMPILER_LOADED)
  set_property(TARGET fleetprof::headers APPEND PROPERTY INTERFACE_COMPILE_FEATURES c_std_11)
endif()
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET fleetprof::headers APPEND PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()

add_library(fleetprof::fleetprof SHARED IMPORTED)
set_target_properties(fleetprof::fleetprof PROPERTIES
  IMPORTED_LOCATION "${fleetprof_PREFIX}/lib/libfleetprof.so"
  IMPORTED_SONAME libfleetprof.so
  INTERFACE_LINK_LIBRARIES fleetprof::headers)

add_executable(fleetprof::command IMPORTED)
set_target_properties(fleetprof::command PROPERTIES IMPORTED_LOCATION "${fleetprof_PREFIX}/bin/fleetprof")
