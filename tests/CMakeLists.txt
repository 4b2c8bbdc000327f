pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# unit/FOLDER/test_NAME.c tests src/FOLDER/NAME.c.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE weft_all PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()

# Without libFuzzer the targets are still compiled, so that they are linted and cannot rot.
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(WEFT_SANITIZE)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=20000 -max_total_time=10)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE weft_all)
endforeach()

# The tests compile this program themselves. It is listed so that the linter finds vkd3d's headers.
if(TARGET weft-dx12)
  add_library(dx12_program OBJECT EXCLUDE_FROM_ALL programs/dx12.c)
  target_include_directories(dx12_program SYSTEM PRIVATE ${VKD3D_INCLUDE})
endif()

# The tests and a benchmark compile these with each MPI. They are listed so that the linter finds one.
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_library(mpi_programs OBJECT EXCLUDE_FROM_ALL programs/mpi_abort.c programs/mpi_calls.c programs/mpi_layer.c
              programs/waits_in_teams.c ${PROJECT_SOURCE_DIR}/bench/mpi_work.c)
  target_link_libraries(mpi_programs PRIVATE MPI::MPI_C)
  target_compile_options(mpi_programs PRIVATE -Wno-unused-parameter)
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_subdirectory(aarch64)
endif()
