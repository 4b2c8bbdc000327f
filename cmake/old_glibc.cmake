# Probes built for an old glibc still wrap the functions of later ones. A program that looks for such
# a function with dlsym or a weak symbol, as Java does for fstatat64, must not find a wrapper that
# has nothing to call. So each is exported only under glibc's own versions, and none is the default.

include(CheckSymbolExists)
check_symbol_exists(epoll_pwait2 sys/epoll.h GLIBC_HAS_2_35)
include(CheckFunctionExists)
check_function_exists(__isoc23_scanf GLIBC_HAS_2_38)
if(GLIBC_HAS_2_38)
  return()
endif()

# export_by_version(PROBE SOURCE NAME@VERSION[@VERSION]...) for what SOURCE defines.
function(export_by_version probe source)
  foreach(entry ${ARGN})
    string(REPLACE @ ";" versions ${entry})
    list(POP_FRONT versions name)
    foreach(version ${versions})
      string(APPEND directives "__asm__(\".symver ${name}, ${name}@GLIBC_${version}, remove\");\n")
      list(APPEND nodes GLIBC_${version})
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES nodes)
  list(REMOVE_ITEM nodes GLIBC_2.34) # symbol-versions.map has it
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${probe}_late_functions)
  file(CONFIGURE OUTPUT ${stem}.h CONTENT "@directives@" @ONLY)
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-include;${stem}.h")
  if(nodes)
    list(JOIN nodes " {};\n" script)
    file(CONFIGURE OUTPUT ${stem}.map CONTENT "@script@ {};" @ONLY)
    target_link_options(weft-${probe} PRIVATE -Wl,--version-script=${stem}.map)
  endif()
endfunction()

set(since_2_38 __isoc23_scanf@2.38 __isoc23_fscanf@2.38 __isoc23_vscanf@2.38 __isoc23_vfscanf@2.38)
if(GLIBC_HAS_2_35)
  export_by_version(osrt osrt/osrt.c ${since_2_38})
  return()
endif()
export_by_version(core core/launch.c execveat@2.34)
export_by_version(pause pause/pause.c epoll_pwait2@2.35 sem_clockwait@2.30@2.34)
export_by_version(osrt osrt/osrt.c ${since_2_38}
                  getdents64@2.30 epoll_pwait2@2.35
                  stat@2.33 stat64@2.33 lstat@2.33 lstat64@2.33
                  fstat@2.33 fstat64@2.33 fstatat@2.33 fstatat64@2.33
                  pthread_cond_clockwait@2.30@2.34 pthread_mutex_clocklock@2.30@2.34
                  pthread_rwlock_clockrdlock@2.30@2.34 pthread_rwlock_clockwrlock@2.30@2.34
                  sem_clockwait@2.30@2.34 pthread_clockjoin_np@2.31@2.34)
