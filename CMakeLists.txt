cmake_minimum_required(VERSION 3.26)
project(lagwise LANGUAGES CXX)

option(LAGWISE_TESTS "Build the C++ tests" OFF)
option(LAGWISE_WERROR "Treat compiler warnings as errors" OFF)
set(LAGWISE_INSTRUCTION_SETS all CACHE STRING "all, native, or a list whose first becomes _core")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

include(cmake/dependencies.cmake)
include(cmake/instruction_sets.cmake)

if(NOT MSVC)
  # GCC reports uninitialised values inside its own vector intrinsics, where none are read.
  add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
endif()
set(CMAKE_COMPILE_WARNING_AS_ERROR ${LAGWISE_WERROR})
set(slow_headers <Eigen/Core> <Eigen/SparseCore> <functional> <memory> <random>)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(REMOVE_ITEM core_sources ${binding_sources})
# Most compile time goes on the same Eigen templates, so each folder is compiled as one file.
foreach(source IN LISTS core_sources)
  string(REGEX REPLACE ".*/([^/]+)/[^/]+" "\\1" folder "${source}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
endforeach()

# Each instruction set is its own module: in a shared one the linker would merge inline functions
# that were compiled for different processors.
list(GET instruction_sets 0 first_set)
foreach(set IN LISTS instruction_sets)
  add_library(core_${set} STATIC ${core_sources})
  target_include_directories(core_${set} PUBLIC cpp)
  target_compile_options(core_${set} PUBLIC ${flags_${set}})
  target_link_libraries(core_${set} PUBLIC dependencies)
  target_precompile_headers(core_${set} PRIVATE ${slow_headers})
  set_target_properties(core_${set} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

  if(set STREQUAL first_set)
    set(module _core)
  else()
    set(module _core_${set})
  endif()
  pybind11_add_module(${module} NO_EXTRAS ${binding_sources})
  target_compile_definitions(${module} PRIVATE LAGWISE_MODULE=${module} LAGWISE_SET="${set}")
  target_compile_options(${module} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
  # Families register themselves, so the linker must keep files that nothing refers to.
  target_link_libraries(${module} PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,core_${set}>)
  # Each binding may call its Exports constant `exports`; its other names must be unique.
  set_target_properties(${module} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_UNIQUE_ID exports)
  install(TARGETS ${module} DESTINATION lagwise)
endforeach()

if(LAGWISE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
