cmake_minimum_required(VERSION 3.21)
project(pisr VERSION 0.1.0 LANGUAGES C)
include(GNUInstallDirs)

set(LITERT_LIBRARY "libLiteRt.so" CACHE STRING
    "The libLiteRt to load at run time: a full path, or a name for the dynamic loader to find")
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wpedantic)

add_library(pisr
  src/alpha.c src/changes.c src/engine.c src/image.c src/job.c src/metadata.c src/resample.c
  src/status.c src/stream.c src/tiling.c src/upscaler.c src/workers.c)
add_library(pisr::pisr ALIAS pisr)
target_include_directories(pisr PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(pisr PRIVATE PISR_LITERT_PATH="${LITERT_LIBRARY}")
target_link_libraries(pisr PRIVATE ${CMAKE_DL_LIBS} -pthread)

add_executable(pisr-y4m examples/y4m.c)
target_link_libraries(pisr-y4m PRIVATE pisr)

install(TARGETS pisr EXPORT pisr)
install(TARGETS pisr-y4m)
install(FILES include/pisr.h TYPE INCLUDE)
install(EXPORT pisr NAMESPACE pisr:: FILE pisr-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/pisr)
