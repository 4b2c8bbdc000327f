# `make docs` writes docs/PAGE.md with describe_PAGE.
foreach(page schema commands columns)
  add_executable(describe_${page} describe_${page}.c)
  target_link_libraries(describe_${page} PRIVATE weft_cli)
endforeach()
