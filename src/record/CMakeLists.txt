pkg_check_modules(TRACEEVENT REQUIRED IMPORTED_TARGET libtraceevent)
# libpfm4 is loaded when an event needs it, so only its headers are used here.
find_path(PFM_INCLUDE_DIR perfmon/pfmlib.h REQUIRED)
weft_library(record weft_report weft_symbols PkgConfig::TRACEEVENT ${CMAKE_DL_LIBS})
target_include_directories(weft_record SYSTEM PRIVATE ${PFM_INCLUDE_DIR})
target_sources(weft_record PRIVATE ../wire/loadable.c ../wire/python_layout.c ../wire/python_reader.c
               ../wire/python_thread_name.c)
