weft_library(cli weft_record weft_analysis weft_formats weft_server)

add_executable(weft main.c)
target_link_libraries(weft PRIVATE weft_cli)
set_target_properties(weft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS weft RUNTIME DESTINATION bin)
