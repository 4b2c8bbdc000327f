add_executable(workloads workloads.c)
target_include_directories(workloads PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(workloads PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The benchmark builds its own; this one is for the linter.
add_library(library_calls OBJECT library_calls.c)

add_executable(heap_work heap_work.c)

add_executable(plain_inserts plain_inserts.c)
target_link_libraries(plain_inserts PRIVATE weft_report)

add_executable(make_report make_report.c)
target_link_libraries(make_report PRIVATE weft_report)

add_executable(steady_work steady_work.c)
target_link_libraries(steady_work PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_executable(paced_ranges paced_ranges.c)
target_link_libraries(paced_ranges PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# For the linter too.
add_library(why_programs OBJECT why_programs/descriptors.c why_programs/in_memory.c
            why_programs/links.c why_programs/signals.c why_programs/tasks.c)

add_executable(attach_work attach_work.c)
target_link_libraries(attach_work PRIVATE Threads::Threads)
