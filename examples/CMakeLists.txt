add_executable(pipeline pipeline.c)
target_link_libraries(pipeline PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
