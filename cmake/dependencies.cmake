# The toolkit gives only headers: the driver and NVRTC are opened at run time.
set(tilejit_cuda_hints ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
find_path(TILEJIT_CUDA_INCLUDE_DIR nvrtc.h HINTS ${tilejit_cuda_hints} PATH_SUFFIXES include)
if(NOT TILEJIT_CUDA_INCLUDE_DIR OR NOT EXISTS "${TILEJIT_CUDA_INCLUDE_DIR}/cudaTypedefs.h")
  message(FATAL_ERROR
    "The CUDA toolkit was not found. Install version 12.4 or newer from "
    "https://developer.nvidia.com/cuda-downloads (no GPU or driver is needed to build), "
    "or set CUDA_HOME to where it is.")
endif()

string(CONCAT tilejit_advice "was not found. On Debian or Ubuntu: sudo apt-get install "
  "g++ llvm-dev libfmt-dev libspdlog-dev nlohmann-json3-dev libcli11-dev libpcre2-dev")

macro(tilejit_find_package name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "${name} ${tilejit_advice}")
  endif()
endmacro()

find_package(Threads REQUIRED)
tilejit_find_package(fmt 9)
tilejit_find_package(spdlog)
tilejit_find_package(nlohmann_json 3.11)

# The static library, so that tilejit needs no other where it runs.
find_path(TILEJIT_PCRE2_INCLUDE_DIR pcre2.h)
find_library(TILEJIT_PCRE2_LIBRARY libpcre2-8.a)
if(NOT TILEJIT_PCRE2_INCLUDE_DIR OR NOT TILEJIT_PCRE2_LIBRARY)
  message(FATAL_ERROR "PCRE2 ${tilejit_advice}")
endif()

# LLVM's own CMake package would bring in zlib, terminfo and Z3, none of which tilejit uses.
find_program(TILEJIT_LLVM_CONFIG NAMES llvm-config)
if(NOT TILEJIT_LLVM_CONFIG)
  message(FATAL_ERROR "LLVM ${tilejit_advice}")
endif()
execute_process(COMMAND "${TILEJIT_LLVM_CONFIG}" --includedir --libdir
  OUTPUT_VARIABLE llvm_folders OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" llvm_folders "${llvm_folders}")
list(GET llvm_folders 0 llvm_include_dir)
list(GET llvm_folders 1 llvm_library_dir)
add_library(tilejit_llvm INTERFACE)
target_include_directories(tilejit_llvm SYSTEM INTERFACE "${llvm_include_dir}")
target_link_libraries(tilejit_llvm INTERFACE
  "${llvm_library_dir}/libLLVMSupport.a" "${llvm_library_dir}/libLLVMDemangle.a")
target_link_options(tilejit_llvm INTERFACE LINKER:--gc-sections)
