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

# export_by_version(SOURCE NAME@VERSION[@VERSION]...) for what SOURCE defines.
function(export_by_version source)
  foreach(entry ${ARGN})
    string(REPLACE @ ";" versions ${entry})
    list(POP_FRONT versions name)
    foreach(version ${versions})
      string(APPEND directives "__asm__(\".symver ${name}, ${name}@GLIBC_${version}, remove\");\n")
      list(APPEND late_versions GLIBC_${version})
    endforeach()
  endforeach()
  set(late_versions ${late_versions} PARENT_SCOPE)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/late_functions/${source}.h)
  file(CONFIGURE OUTPUT ${header} CONTENT "@directives@" @ONLY)
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-include;${header}")
endfunction()

# define_late_versions(PROBE...) gives them a script with every version that was named so far.
function(define_late_versions)
  list(REMOVE_DUPLICATES late_versions)
  list(REMOVE_ITEM late_versions GLIBC_2.34) # symbol-versions.map has it
  list(JOIN late_versions " {};\n" nodes)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/late_functions/versions.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "@nodes@ {};" @ONLY)
  foreach(probe ${ARGN})
    target_link_options(weft-${probe} PRIVATE -Wl,--version-script=${script})
  endforeach()
endfunction()

set(since_2_38 __isoc23_scanf@2.38 __isoc23_fscanf@2.38 __isoc23_vscanf@2.38 __isoc23_vfscanf@2.38)
if(GLIBC_HAS_2_35)
  export_by_version(osrt/osrt.c ${since_2_38})
  define_late_versions(osrt)
  return()
endif()
export_by_version(core/launch.c execveat@2.34)
export_by_version(core/writer.c _Fork@2.34)
export_by_version(osrt/descriptors.c close_range@2.34 closefrom@2.34)
export_by_version(osrt/signals.c tgkill@2.30 pthread_kill@2.34)
export_by_version(pause/pause.c epoll_pwait2@2.35 sem_clockwait@2.30@2.34)
export_by_version(osrt/osrt.c ${since_2_38}
                  getdents64@2.30 epoll_pwait2@2.35
                  stat@2.33 stat64@2.33 lstat@2.33 lstat64@2.33
                  fstat@2.33 fstat64@2.33 fstatat@2.33 fstatat64@2.33
                  pthread_cond_clockwait@2.30@2.34 pthread_mutex_clocklock@2.30@2.34
                  pthread_rwlock_clockrdlock@2.30@2.34 pthread_rwlock_clockwrlock@2.30@2.34
                  sem_clockwait@2.30@2.34 pthread_clockjoin_np@2.31@2.34)
define_late_versions(core osrt pause)
