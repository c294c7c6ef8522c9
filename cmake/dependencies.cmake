# Defines the target `dependencies`: Eigen, NumPy's random distributions and threads.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

function(locate_in_package variable package path)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(m.distribution('${package}').locate_file('${path}'))"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${found}" PARENT_SCOPE)
endfunction()

add_library(dependencies INTERFACE)
# Never the system's Eigen: the kernels use its internals, which any release may change.
locate_in_package(eigen_folder eigency eigency/eigen)
target_include_directories(dependencies SYSTEM INTERFACE "${eigen_folder}")
# Eigen's AVX-512 product kernels compile slowly and suit only large matrices.
target_compile_definitions(dependencies INTERFACE
  EIGEN_USE_AVX512_GEMM_KERNELS=0 EIGEN_USE_AVX512_TRSM_KERNELS=0 EIGEN_MPL2_ONLY)

locate_in_package(numpy_folder numpy numpy)
find_library(npyrandom npyrandom PATHS "${numpy_folder}/random/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_library(npymath npymath PATHS "${numpy_folder}/_core/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
target_include_directories(dependencies SYSTEM INTERFACE
  ${Python_NumPy_INCLUDE_DIRS} ${Python_INCLUDE_DIRS})
target_link_libraries(dependencies INTERFACE "${npyrandom}" "${npymath}" Threads::Threads)

# Both are compiled into the modules, so their licences go with them. Where NumPy keeps its own
# depends on its release.
file(GLOB eigen_licences "${eigen_folder}/COPYING.*")
set(metadata "${numpy_folder}-*.dist-info")
file(GLOB numpy_licence "${metadata}/LICENSE.txt" "${metadata}/licenses/LICENSE.txt")
file(GLOB distributions_licence "${metadata}/licenses/numpy/random/src/distributions/LICENSE.md")
if(NOT eigen_licences OR NOT numpy_licence)
  message(FATAL_ERROR "The licences of Eigen and NumPy were not found in their packages")
endif()
install(FILES ${eigen_licences} DESTINATION lagwise/licenses/eigen)
install(FILES ${numpy_licence} DESTINATION lagwise/licenses/numpy)
install(FILES "${numpy_folder}/random/LICENSE.md" DESTINATION lagwise/licenses/numpy/random)
install(FILES ${distributions_licence} DESTINATION lagwise/licenses/numpy/random/distributions)
