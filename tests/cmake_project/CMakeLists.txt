# A stand-in for a Paddle checkout, with Paddle's options, its dist target and the layout that it leaves.
cmake_minimum_required(VERSION 3.18)
project(stand_in CXX)

option(ON_INFER "" OFF)
option(WITH_GPU "" ON)
option(WITH_MKL "" OFF)
option(WITH_PYTHON "" ON)
if(WITH_PYTHON OR NOT WITH_MKL)
  message(FATAL_ERROR "The recipe's options did not arrive")
endif()

add_library(iomp5 SHARED library.cc)
add_library(mklml_intel SHARED library.cc)
add_library(paddle_inference SHARED library.cc)
target_link_options(paddle_inference PRIVATE -Wl,--no-as-needed)
target_link_libraries(paddle_inference PRIVATE iomp5)
set_target_properties(iomp5 mklml_intel PROPERTIES LIBRARY_OUTPUT_DIRECTORY third_party/install/mklml/lib)
set_target_properties(paddle_inference PROPERTIES LIBRARY_OUTPUT_DIRECTORY paddle/fluid/inference)

set(DIST ${CMAKE_BINARY_DIR}/paddle_inference_install_dir)
file(WRITE ${DIST}/version.txt "Paddle version: $ENV{PADDLE_VERSION}\nWITH_MKL: ${WITH_MKL}\nWITH_GPU: ${WITH_GPU}\n")
if(ON_INFER)
  add_custom_target(inference_lib_dist
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:paddle_inference> ${DIST}/paddle/lib/libpaddle_inference.so
    COMMAND ${CMAKE_COMMAND} -E copy_directory third_party ${DIST}/third_party
    DEPENDS paddle_inference mklml_intel
    VERBATIM)
endif()
