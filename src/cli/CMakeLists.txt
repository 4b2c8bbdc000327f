weft_library(cli weft_record weft_import weft_merge weft_export weft_server)

add_executable(weft main.c)
target_link_libraries(weft PRIVATE weft_cli)
set_target_properties(weft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Relocating the sanitizers' tables would be a fifth of each of the tests' thousands of starts.
target_link_options(weft PRIVATE $<$<BOOL:${WEFT_SANITIZE}>:-no-pie>)
install(TARGETS weft RUNTIME DESTINATION bin)

# The one program that links MPI. -DMPI_C_COMPILER=mpicc.mpich chooses which.
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_executable(weft-mpi-stats mpi/main.c)
  target_link_libraries(weft-mpi-stats PRIVATE weft_cli MPI::MPI_C)
  set_target_properties(weft-mpi-stats PROPERTIES OUTPUT_NAME weft-mpi
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                        INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS weft-mpi-stats RUNTIME DESTINATION bin COMPONENT mpi)
endif()
