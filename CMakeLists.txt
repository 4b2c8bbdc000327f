cmake_minimum_required(VERSION 3.20)
project(weft VERSION 0.1.0 LANGUAGES C ASM)

option(WEFT_OPTIONAL "Use MPI, Vulkan, the OpenGL registries and vkd3d where they are found" ON)
option(WEFT_SANITIZE "Build host code with ASan and UBSan, and the fuzz targets (needs clang)" OFF)
option(WEFT_TESTS "Build the tests and benchmarks" OFF)
option(WEFT_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME weft)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla
                    -Wno-missing-field-initializers
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
                    $<$<BOOL:${WEFT_WERROR}>:-Werror>)

if(NOT WEFT_OPTIONAL)
  set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)
endif()
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/host.cmake)

foreach(folder base report model symbols record import merge analysis export server cli probe)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(examples)
include(cmake/install.cmake)
include(cmake/deb.cmake)

if(WEFT_TESTS)
  enable_testing()
  add_subdirectory(tools)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
