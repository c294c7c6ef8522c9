# Each test_*.cpp is one program and one CTest test, built for the first instruction set. Those of
# kernels that depend on the vector width are built for every set that this processor runs.
set(vector_tests test_linalg test_linear_predictor)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
file(GLOB test_sources CONFIGURE_DEPENDS test_*.cpp)
list(TRANSFORM test_sources REPLACE ".*/(.*)\\.cpp" "\\1" OUTPUT_VARIABLE all_tests)
add_custom_target(tests)
# Otherwise libraries and programs get different flags, and cannot share a precompiled header.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

function(add_tests set suffix)
  set(support test_support${suffix})
  add_library(${support} STATIC ${support_sources})
  target_include_directories(${support} PUBLIC .)
  target_link_libraries(${support} PUBLIC $<LINK_LIBRARY:WHOLE_ARCHIVE,core_${set}>)
  target_precompile_headers(${support} PRIVATE ${slow_headers})
  # The work is done in the core, so optimising the tests further would only slow the build.
  target_compile_options(${support} PUBLIC $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
  if(LINUX)
    # Eigen bypasses operator new, so allocations are counted at malloc.
    target_link_options(${support} INTERFACE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
  endif()

  foreach(name IN LISTS ARGN)
    set(test ${name}${suffix})
    add_executable(${test} ${name}.cpp)
    target_link_libraries(${test} PRIVATE ${support})
    if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
      target_precompile_headers(${test} REUSE_FROM ${support})
    endif()
    add_dependencies(tests ${test})
    add_test(NAME ${test} COMMAND ${test})
  endforeach()
endfunction()

add_tests(${first_set} "" ${all_tests})
keep_runnable(other_sets ${instruction_sets})
list(REMOVE_ITEM other_sets ${first_set})
foreach(set IN LISTS other_sets)
  add_tests(${set} _${set} ${vector_tests})
endforeach()
