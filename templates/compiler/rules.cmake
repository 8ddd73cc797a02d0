# CMake reads this after its own rules for the platform. One program, zig, stands for all the tools.
foreach(language C CXX ASM)
  set(CMAKE_${language}_ARCHIVE_CREATE "<CMAKE_AR> ar qcD <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_APPEND "<CMAKE_AR> ar qD <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "<CMAKE_RANLIB> ranlib -D <TARGET>")
endforeach()

if(WIN32)
  set(CMAKE_RC_OUTPUT_EXTENSION .res)
  set(CMAKE_RC_COMPILE_OBJECT "<CMAKE_RC_COMPILER> rc /:auto-includes gnu <DEFINES> <INCLUDES> /fo <OBJECT> -- <SOURCE>")
  # Java looks for calc.dll, and not for MinGW's libcalc.dll.
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_SHARED_MODULE_PREFIX "")
endif()
