# Records how the package was built, for simulator.build_facts, and stamps each extension with a
# digest of that record, so that one left over from another build is recognised.

function(json_string result text)
  string(REGEX REPLACE "([\"\\\\])" "\\\\\\1" text "${text}")
  set(${result} "\"${text}\"" PARENT_SCOPE)
endfunction()

set(facts "{\"sources\": {}}")
macro(record key text)
  json_string(value "${text}")
  string(JSON facts SET "${facts}" ${key} "${value}")
endmacro()

record(version "${SKBUILD_PROJECT_VERSION_FULL}")
record(compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
record(python "${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
record(cuda_version "${CUDA_VERSION}")
record(cuda_absence "${CUDA_ABSENCE}")
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
record(cuda_architectures "${architectures}")
string(JSON facts SET "${facts}" mpi "${MPI_INSTALLATIONS}")

# An editable install goes on using the checkout, whose C++ can then move ahead of the build.
if(SKBUILD_STATE STREQUAL "editable")
  record(checkout "${PROJECT_SOURCE_DIR}")
else()
  record(checkout "")
endif()
file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} cpp/*.cpp cpp/*.hpp cpp/*.cu cpp/*.cuh)
foreach(source IN LISTS sources)
  file(SHA256 ${PROJECT_SOURCE_DIR}/${source} digest)
  string(JSON facts SET "${facts}" sources ${source} "\"${digest}\"")
endforeach()

string(SHA256 stamp "${facts}")
record(stamp ${stamp})
file(WRITE ${PROJECT_BINARY_DIR}/_build_facts.json "${facts}\n")
install(FILES ${PROJECT_BINARY_DIR}/_build_facts.json DESTINATION simulator)
file(CONFIGURE OUTPUT ${STAMP_SOURCE} CONTENT
     "extern \"C\" [[gnu::visibility(\"default\")]] const char simulator_stamp[] = \"${stamp}\";\n")
