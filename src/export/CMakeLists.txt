pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

# The importer of pprof uses these too.
add_library(weft_messages STATIC)
target_link_libraries(weft_messages PUBLIC PkgConfig::PROTOBUF_C)
weft_library(export weft_analysis weft_symbols weft_messages)

foreach(name perfetto pprof)
  add_custom_command(
    OUTPUT ${name}.pb-c.c ${name}.pb-c.h
    COMMAND ${PROTOC_C} --c_out=. -I ${CMAKE_CURRENT_SOURCE_DIR}/proto ${name}.proto
    DEPENDS proto/${name}.proto
    VERBATIM)
  target_sources(weft_messages PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c.c)
endforeach()
target_include_directories(weft_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
