# What is installed beside the programs and probes. No installed file knows where the tree is.

install(FILES completions/weft.bash DESTINATION share/bash-completion/completions RENAME weft)
install(FILES completions/_weft DESTINATION share/zsh/site-functions)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/weft)
install(DIRECTORY docs DESTINATION share/doc/weft)
# For the tutorial.
install(FILES examples/pipeline.c examples/mini_nvtx.h examples/primes.py
        DESTINATION share/doc/weft/examples)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No man pages: weft writes them itself, and cannot run here")
  return()
endif()
set(pages ${PROJECT_BINARY_DIR}/share/man/man1)
add_custom_command(OUTPUT ${pages}/weft.1 DEPENDS weft
                   COMMAND ${CMAKE_COMMAND} -E rm -rf ${pages}
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${pages}
                   COMMAND weft --write-manual ${pages}
                   COMMENT "Writing the man pages" VERBATIM)
add_custom_target(manual ALL DEPENDS ${pages}/weft.1)
install(DIRECTORY ${pages} DESTINATION share/man PATTERN weft-mpi.1 EXCLUDE)
if(TARGET weft-mpi-stats)
  install(FILES ${pages}/weft-mpi.1 DESTINATION share/man/man1 COMPONENT mpi)
endif()
