# simulator._mpi_FAMILY: one binding for each MPI ABI family at hand. Sets MPI_INSTALLATIONS, as JSON.

string(TOUPPER "${SIMULATOR_MPI}" mpi_mode)
if(mpi_mode STREQUAL "OFF")
  set(MPI_INSTALLATIONS "[]")
  return()
elseif(NOT mpi_mode STREQUAL "ON")
  message(FATAL_ERROR "SIMULATOR_MPI is '${SIMULATOR_MPI}', but must be ON or OFF.")
endif()

execute_process(
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/find_mpi.py ${CMAKE_CXX_COMPILER}
  OUTPUT_VARIABLE MPI_INSTALLATIONS OUTPUT_STRIP_TRAILING_WHITESPACE
  ERROR_VARIABLE complaints
  RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "${complaints}")
elseif(complaints)
  message(WARNING "${complaints}")
endif()

# A JSON array as a CMake list. Its items must not contain semicolons.
function(json_items result array)
  set(items "")
  string(JSON count LENGTH "${array}")
  set(index 0)
  while(index LESS count)
    string(JSON item GET "${array}" ${index})
    list(APPEND items "${item}")
    math(EXPR index "${index} + 1")
  endwhile()
  set(${result} "${items}" PARENT_SCOPE)
endfunction()

json_items(installations "${MPI_INSTALLATIONS}")
foreach(installation IN LISTS installations)
  foreach(key family origin includes library)
    string(JSON ${key} GET "${installation}" ${key})
  endforeach()
  json_items(includes "${includes}")
  message(STATUS "Building the MPI binding for the ${family} family with ${origin}")

  # Not linked to the library: at run time it uses the very one that mpi4py has loaded.
  set(name _mpi_${family})
  add_extension(${name} BINDINGS cpp/bindings/mpi_module.cpp CHECK ${family} ${library})
  target_include_directories(${name} PRIVATE ${includes})
  target_compile_definitions(${name} PRIVATE SIMULATOR_MODULE=${name} OMPI_SKIP_MPICXX
                                             MPICH_SKIP_MPICXX)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
