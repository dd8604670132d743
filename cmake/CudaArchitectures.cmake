# default_cuda_architectures(RESULT NVCC PROCESSOR) lists the GPUs that a build is for, as
# CMAKE_CUDA_ARCHITECTURES takes them.
function(default_cuda_architectures result nvcc processor)
  # Machine code serves the later cards of its generation too, but NVIDIA does not promise that for
  # Jetsons. Orin is 87, and Thor is 101 in CUDA 12 and 110 in CUDA 13.
  set(wanted 70 75 80 90 100 120)
  if(processor STREQUAL "aarch64")
    list(APPEND wanted 87 101 110)
    list(SORT wanted COMPARE NATURAL)
  endif()

  # CUDA 13 has dropped the V100, and Blackwell came with 12.8.
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
  set(chosen "")
  foreach(architecture IN LISTS wanted)
    if(known MATCHES "sm_${architecture}\n")
      list(APPEND chosen ${architecture}-real)
    endif()
  endforeach()

  # These are kept as PTX too, which any card from the A100 on can compile for itself.
  list(TRANSFORM chosen REPLACE "^80-real$" 80)
  list(TRANSFORM chosen REPLACE "-real$" "" AT -1)
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()
