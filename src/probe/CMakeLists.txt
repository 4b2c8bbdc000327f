set(arch_folder ${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR})

# LD_PRELOAD names the probes by a folder that glibc chooses for each program, ${PLATFORM}. That
# keeps them from programs that no wrapper saw being started: musl finds no such folder, which it
# passes over in silence, and a 32-bit glibc finds an empty library.
set(probe_folder ${PROJECT_BINARY_DIR}/lib/weft)
set(own_platforms ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND own_platforms haswell xeon_phi)
  set(other_platforms i686)
  add_custom_command(OUTPUT ${probe_folder}/i686/empty.so DEPENDS empty.c
                     COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -s -Wl,-z,noseparate-code
                             ${CMAKE_CURRENT_SOURCE_DIR}/empty.c -o ${probe_folder}/i686/empty.so)
  add_custom_target(empty_probe ALL DEPENDS ${probe_folder}/i686/empty.so)
endif()
foreach(platform ${own_platforms} ${other_platforms})
  file(MAKE_DIRECTORY ${probe_folder}/${platform})
  install(DIRECTORY ${probe_folder}/${platform} DESTINATION lib/weft)
endforeach()

# weft_probe(NAME LIBRARY...) builds the folder NAME into lib/weft/libweft-NAME.so.
function(weft_probe name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(weft-${name} SHARED ${sources} bytes.c names.c)
  target_include_directories(weft-${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # Unwind tables let a cancelled thread unwind through a wrapper. The rest keeps libc's string
  # functions out, which a sanitizer in the program may have replaced.
  target_compile_options(weft-${name} PRIVATE -fvisibility=hidden -fasynchronous-unwind-tables
                         -fno-builtin -fno-stack-protector -U_FORTIFY_SOURCE -fno-plt
                         -fno-strict-aliasing -ftls-model=initial-exec)
  target_link_options(weft-${name} PRIVATE -Wl,-z,now,-z,nodelete,-z,defs,-z,noseparate-code
                      -Wl,--hash-style=gnu,-Bsymbolic-functions,--gc-sections
                      -Wl,--version-script=${arch_folder}/symbol-versions.map)
  target_link_libraries(weft-${name} PRIVATE Threads::Threads ${ARGN})
  set_target_properties(weft-${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${probe_folder}
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
  install(TARGETS weft-${name} LIBRARY DESTINATION lib/weft)
  set(file libweft-${name}.so)
  foreach(platform ${own_platforms})
    file(CREATE_LINK ../${file} ${probe_folder}/${platform}/${file} SYMBOLIC)
  endforeach()
  foreach(platform ${other_platforms})
    file(CREATE_LINK empty.so ${probe_folder}/${platform}/${file} SYMBOLIC)
  endforeach()
endfunction()

# Loading even an empty library costs a short process 7% of its time. So osrt has the core inside
# it, and answers to the core's name when another probe needs that.
weft_probe(core)
weft_probe(osrt)
file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
target_sources(weft-osrt PRIVATE ${core_sources})
target_compile_definitions(weft-osrt PRIVATE CORE_WITHIN_OSRT)
set_target_properties(weft-osrt PROPERTIES NO_SONAME ON)
target_link_options(weft-osrt PRIVATE -Wl,-soname,libweft-core.so)
foreach(name core osrt)
  target_sources(weft-${name} PRIVATE ../wire/loadable.c ../wire/python_layout.c
                 ../wire/python_reader.c ../wire/python_thread_name.c)
  # These leave one page for a process to write to as it starts. RELRO would protect little, since
  # the wrappers keep their callees' addresses in variables.
  target_link_options(weft-${name} PRIVATE -nostartfiles -Wl,-z,norelro,--sort-section=name)
endforeach()
weft_probe(pause weft-core)
weft_probe(nvtx weft-core)
weft_probe(heap weft-core)
target_link_options(weft-heap PRIVATE -Wl,-z,separate-code) # see heap/extras.c
weft_probe(pytorch weft-core weft-nvtx ${CMAKE_DL_LIBS})
set(ranges_script ${CMAKE_CURRENT_SOURCE_DIR}/pytorch/ranges.py)
set_source_files_properties(pytorch/pytorch.c PROPERTIES OBJECT_DEPENDS ${ranges_script}
                            COMPILE_DEFINITIONS RANGES_SCRIPT="${ranges_script}")
weft_probe(mpi weft-core ${CMAKE_DL_LIBS})
weft_probe(mpi-large weft-mpi)
weft_probe(cuda weft-core ${CMAKE_DL_LIBS})
foreach(library cublas cudnn nccl)
  weft_probe(${library} weft-core ${CMAKE_DL_LIBS})
  target_sources(weft-${library} PRIVATE cuda_libraries/${library}.c cuda_libraries/binding.c
                 cuda_libraries/calls.c)
endforeach()
weft_probe(openmp weft-core)
weft_probe(gomp weft-core ${CMAKE_DL_LIBS})
if(WEFT_OPTIONAL)
  include(rendering/probes.cmake)
  include(vulkan/build.cmake)
endif()
include(${PROJECT_SOURCE_DIR}/cmake/old_glibc.cmake)
