# simulator._cuda: the GPU kernels. Sets CUDA_VERSION, or else CUDA_ABSENCE to the reason.

string(TOUPPER "${SIMULATOR_CUDA}" cuda_mode)
if(NOT cuda_mode MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "SIMULATOR_CUDA is '${SIMULATOR_CUDA}', but must be AUTO, ON or OFF.")
endif()

function(find_nvcc result source)
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/find_nvcc.py ${source}
                  OUTPUT_VARIABLE found COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

find_nvcc(pypi_nvcc pypi)
if(CMAKE_CUDA_COMPILER)
  set(nvcc ${CMAKE_CUDA_COMPILER})
else()
  find_nvcc(nvcc system)
endif()
if(NOT nvcc AND cuda_mode STREQUAL "ON")
  # build_backend.py has asked for it.
  set(nvcc ${pypi_nvcc})
endif()

if(cuda_mode STREQUAL "OFF")
  set(CUDA_ABSENCE "SIMULATOR_CUDA was OFF")
elseif(NOT nvcc)
  set(CUDA_ABSENCE "nvcc was not found")
else()
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE nvcc_banner)
  if(NOT nvcc_banner MATCHES "release ([0-9]+\\.[0-9]+)")
    message(FATAL_ERROR "${nvcc} is not a working nvcc. Set CUDACXX, or SIMULATOR_CUDA=OFF.")
  elseif(CMAKE_MATCH_1 VERSION_LESS 12)
    set(CUDA_ABSENCE "nvcc was version ${CMAKE_MATCH_1}, and 12 or later is needed")
  else()
    set(CUDA_VERSION ${CMAKE_MATCH_1})
  endif()
endif()

if(CUDA_ABSENCE)
  if(cuda_mode STREQUAL "ON")
    message(FATAL_ERROR "SIMULATOR_CUDA is ON, but ${CUDA_ABSENCE}. "
                        "Put the nvcc of CUDA 12 or later on PATH, or name it in CUDACXX.")
  endif()
  message(STATUS "Building without CUDA: ${CUDA_ABSENCE}")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND "$ENV{CUDAARCHS}" STREQUAL "")
  include(${CMAKE_CURRENT_LIST_DIR}/CudaArchitectures.cmake)
  default_cuda_architectures(CMAKE_CUDA_ARCHITECTURES ${nvcc} ${CMAKE_SYSTEM_PROCESSOR})
endif()

if(nvcc STREQUAL pypi_nvcc)
  # The wheels' libraries are in lib/ where nvcc expects lib64/, and have no unversioned names.
  get_filename_component(libraries ${nvcc}/../../lib ABSOLUTE)
  string(APPEND CMAKE_CUDA_FLAGS_INIT " -L${libraries}")
  file(GLOB CUDA_CUDART ${libraries}/libcudart.so.*)
endif()

message(STATUS "Building with CUDA ${CUDA_VERSION} (${nvcc}); SIMULATOR_CUDA=OFF would leave it out")
set(CMAKE_CUDA_COMPILER ${nvcc})
enable_language(CUDA)

add_extension(_cuda SOURCES cpp/cuda/encode/*.cpp cpp/cuda/runtime/*.cu
              BINDINGS cpp/bindings/cuda*.cpp)
target_link_libraries(_cuda PRIVATE plan)
target_compile_options(
  _cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--threads=0>")
# With a static runtime the module imports where there is no toolkit and no driver.
set_target_properties(_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static)
# Its build check imports _core first.
add_dependencies(_cuda _core)

# All of _cuda that nvcc does not compile, as an archive that stays in the build folder. The tests
# link it to their stand-in for CUDA, which saves them compiling it again.
add_library(cuda_host STATIC "$<FILTER:$<TARGET_OBJECTS:_cuda>,EXCLUDE,\\.cu\\.o$>"
                             $<TARGET_OBJECTS:plan>)
set_target_properties(cuda_host PROPERTIES LINKER_LANGUAGE CXX)
