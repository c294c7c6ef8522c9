# Each test_*.cpp is one program and one CTest test, on the first instruction set.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC core_${first_set})
# The work is done in the core, so optimising the tests further would only slow the build.
target_compile_options(test_support PUBLIC $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
if(LINUX)
  # Eigen bypasses operator new, so allocations are counted at malloc.
  target_compile_definitions(test_support PRIVATE LAGWISE_WRAP_MALLOC)
  target_link_options(test_support INTERFACE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS test_*.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
