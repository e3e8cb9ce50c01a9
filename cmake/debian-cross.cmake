# Toolchain file for scripts/build-arm: Debian's cross compiler, and a sysroot of its packages.
set(PMCPROF_TRIPLET arm-linux-gnueabihf CACHE STRING "Target, such as aarch64-linux-gnu")
set(PMCPROF_SYSROOT "" CACHE PATH "Where the target's libraries and headers are unpacked")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PMCPROF_TRIPLET PMCPROF_SYSROOT)

set(CMAKE_SYSTEM_NAME Linux)
string(REGEX REPLACE "-.*" "" CMAKE_SYSTEM_PROCESSOR ${PMCPROF_TRIPLET})
set(CMAKE_C_COMPILER ${PMCPROF_TRIPLET}-gcc)
set(CMAKE_LIBRARY_ARCHITECTURE ${PMCPROF_TRIPLET})
set(CMAKE_SYSROOT ${PMCPROF_SYSROOT})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR} -L ${PMCPROF_SYSROOT})

# Without -B and -L, gcc prefers the cross toolchain's own libc to the sysroot's.
set(libraries ${PMCPROF_SYSROOT}/usr/lib/${PMCPROF_TRIPLET})
set(CMAKE_EXE_LINKER_FLAGS_INIT "\"-B${libraries}\" \"-L${libraries}\"")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
unset(libraries)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
