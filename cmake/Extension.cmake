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

# Bindings do no arithmetic, and pybind11 is slow to optimise.
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
set_source_files_properties(${binding_sources} PROPERTIES COMPILE_OPTIONS -O1)

# Written by BuildFacts.cmake.
set(STAMP_SOURCE ${PROJECT_BINARY_DIR}/stamp.cpp)

# add_extension(NAME SOURCES pattern... [CHECK argument...]) builds simulator.NAME, then runs
# check_build.py on it with the CHECK arguments.
function(add_extension name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;CHECK")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  # NO_EXTRAS: link-time optimisation would mix code compiled for different instruction sets.
  pybind11_add_module(${name} MODULE NO_EXTRAS ${sources} ${STAMP_SOURCE})
  add_custom_command(
    TARGET ${name} POST_BUILD
    COMMAND Python::Interpreter -I -S ${PROJECT_SOURCE_DIR}/cmake/check_build.py
            $<TARGET_FILE:${name}> ${arg_CHECK}
    VERBATIM)
  install(TARGETS ${name} LIBRARY DESTINATION simulator)
endfunction()
