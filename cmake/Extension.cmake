# What all extensions have in common.

include(CheckCXXCompilerFlag)

include_directories(cpp)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-psabi>")

# Complex products without the library call that recovers infinities.
check_cxx_compiler_flag(-fcx-limited-range HAS_LIMITED_RANGE)
if(HAS_LIMITED_RANGE)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fcx-limited-range>)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(IS_X86_64 TRUE)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-mpopcnt>)
endif()

# Written by BuildFacts.cmake.
set(STAMP_SOURCE ${PROJECT_BINARY_DIR}/stamp.cpp)

# add_extension(NAME [SOURCES pattern...] BINDINGS pattern [CHECK argument...]) builds
# simulator.NAME, then runs check_build.py on it with the CHECK arguments.
function(add_extension name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" BINDINGS "SOURCES;CHECK")
  if(arg_SOURCES)
    file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  endif()

  # pybind11 is slow to compile and bindings do no arithmetic, so they are one unit, barely optimised.
  file(GLOB bindings CONFIGURE_DEPENDS ${arg_BINDINGS})
  list(TRANSFORM bindings REPLACE ".+" "#include \"\\0\"\n")
  list(JOIN bindings "" includes)
  set(unit ${PROJECT_BINARY_DIR}/${name}_bindings.cpp)
  file(GENERATE OUTPUT ${unit} CONTENT "${includes}")
  set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS -O1)

  # NO_EXTRAS: link-time optimisation would mix code compiled for different instruction sets.
  pybind11_add_module(${name} MODULE NO_EXTRAS ${unit} ${sources} ${STAMP_SOURCE})
  add_custom_command(
    TARGET ${name} POST_BUILD
    COMMAND Python::Interpreter -I -S ${PROJECT_SOURCE_DIR}/cmake/check_build.py
            $<TARGET_FILE:${name}> ${arg_CHECK}
    VERBATIM)
  install(TARGETS ${name} LIBRARY DESTINATION simulator)
endfunction()
