# Defines the target `dependencies`: Eigen, NumPy's random distributions and threads.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(Eigen3 5.0 CONFIG QUIET)

function(locate_in_package variable package path)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(m.distribution('${package}').locate_file('${path}'))"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${found}" PARENT_SCOPE)
endfunction()

add_library(dependencies INTERFACE)
if(TARGET Eigen3::Eigen)
  target_link_libraries(dependencies INTERFACE Eigen3::Eigen)
else()
  locate_in_package(eigen_headers eigency eigency/eigen)
  target_include_directories(dependencies SYSTEM INTERFACE "${eigen_headers}")
endif()
# Eigen's AVX-512 product kernels compile slowly and suit only large matrices.
target_compile_definitions(dependencies INTERFACE
  EIGEN_USE_AVX512_GEMM_KERNELS=0 EIGEN_USE_AVX512_TRSM_KERNELS=0 EIGEN_MPL2_ONLY)

locate_in_package(numpy_folder numpy numpy)
find_library(npyrandom npyrandom PATHS "${numpy_folder}/random/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_library(npymath npymath PATHS "${numpy_folder}/_core/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
target_include_directories(dependencies SYSTEM INTERFACE
  ${Python_NumPy_INCLUDE_DIRS} ${Python_INCLUDE_DIRS})
target_link_libraries(dependencies INTERFACE "${npyrandom}" "${npymath}" Threads::Threads)
