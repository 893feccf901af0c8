/* Every result code, listed once, as X(code, lower_name, CONSTANT, fatal, "what happened; what to do").
 * After a fatal result the context cannot be used again. Use lower_name only with # or ##: one of them is `assert`. */
#ifndef LUACUDA_DRIVER_ABI_RESULTS_H
#define LUACUDA_DRIVER_ABI_RESULTS_H

#define LUACUDA_RESULTS(X)                                                                                             \
  X(0, success, CUDA_SUCCESS, 0, "the call succeeded")                                                                 \
  X(1, invalid_value, CUDA_ERROR_INVALID_VALUE, 0, "an argument is not acceptable; check sizes, addresses and flags")  \
  X(2, out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 0,                                                                     \
    "there is not enough memory; close buffers that are no longer needed, or ask for less")                            \
  X(3, not_initialized, CUDA_ERROR_NOT_INITIALIZED, 0,                                                                 \
    "the driver is not initialized; cuInit must succeed first, in this very process")                                  \
  X(4, deinitialized, CUDA_ERROR_DEINITIALIZED, 0,                                                                     \
    "the driver is shutting down; release GPU objects before the process exits")                                       \
  X(5, profiler_disabled, CUDA_ERROR_PROFILER_DISABLED, 0,                                                             \
    "profiling is off for this run; start the program without the external profiler")                                  \
  X(6, profiler_not_initialized, CUDA_ERROR_PROFILER_NOT_INITIALIZED, 0,                                               \
    "the profiler was not set up; only old drivers ask for that, so update the driver")                                \
  X(7, profiler_already_started, CUDA_ERROR_PROFILER_ALREADY_STARTED, 0,                                               \
    "the profiler is running already; stop it before starting it again")                                               \
  X(8, profiler_already_stopped, CUDA_ERROR_PROFILER_ALREADY_STOPPED, 0,                                               \
    "the profiler is stopped already; start it before stopping it again")                                              \
  X(34, stub_library, CUDA_ERROR_STUB_LIBRARY, 0,                                                                      \
    "this library is the toolkit's link-time stub, not a driver; install NVIDIA's driver and take the stubs folder "   \
    "off the library path")                                                                                            \
  X(36, call_requires_newer_driver, CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, 0,                                          \
    "the installed driver is too old for this call; update it")                                                        \
  X(46, device_unavailable, CUDA_ERROR_DEVICE_UNAVAILABLE, 0,                                                          \
    "the device cannot be used now; check its compute mode and whether another process holds it")                      \
  X(100, no_device, CUDA_ERROR_NO_DEVICE, 0, "no CUDA device was found; check nvidia-smi and CUDA_VISIBLE_DEVICES")    \
  X(101, invalid_device, CUDA_ERROR_INVALID_DEVICE, 0,                                                                 \
    "there is no such device; ordinals start at 0 and stay below the device count")                                    \
  X(102, device_not_licensed, CUDA_ERROR_DEVICE_NOT_LICENSED, 0,                                                       \
    "the virtual GPU has no licence; check the licence server's settings")                                             \
  X(200, invalid_image, CUDA_ERROR_INVALID_IMAGE, 0,                                                                   \
    "the module image is not valid; pass whole PTX, cubin or fatbin data")                                             \
  X(201, invalid_context, CUDA_ERROR_INVALID_CONTEXT, 0,                                                               \
    "no valid context is current, or the object belongs to another; make its context current")                         \
  X(202, context_already_current, CUDA_ERROR_CONTEXT_ALREADY_CURRENT, 0,                                               \
    "the context is current already; there is no need to push it")                                                     \
  X(205, map_failed, CUDA_ERROR_MAP_FAILED, 0, "the resource could not be mapped; check that it is still valid")       \
  X(206, unmap_failed, CUDA_ERROR_UNMAP_FAILED, 0,                                                                     \
    "the resource could not be unmapped; check that it is still mapped")                                               \
  X(207, array_is_mapped, CUDA_ERROR_ARRAY_IS_MAPPED, 0, "the array is mapped; unmap it before destroying it")         \
  X(208, already_mapped, CUDA_ERROR_ALREADY_MAPPED, 0, "the resource is mapped already; unmap it first")               \
  X(209, no_binary_for_gpu, CUDA_ERROR_NO_BINARY_FOR_GPU, 0,                                                           \
    "the image has no code for this device; compile for its architecture, or supply PTX")                              \
  X(210, already_acquired, CUDA_ERROR_ALREADY_ACQUIRED, 0, "the resource is acquired already; release it first")       \
  X(211, not_mapped, CUDA_ERROR_NOT_MAPPED, 0, "the resource is not mapped; map it first")                             \
  X(212, not_mapped_as_array, CUDA_ERROR_NOT_MAPPED_AS_ARRAY, 0,                                                       \
    "the resource is not mapped as an array; ask for its pointer instead")                                             \
  X(213, not_mapped_as_pointer, CUDA_ERROR_NOT_MAPPED_AS_POINTER, 0,                                                   \
    "the resource is not mapped as a pointer; ask for its array instead")                                              \
  X(214, ecc_uncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE, 0,                                                           \
    "the device's memory has an error that ECC cannot correct; have the hardware checked")                             \
  X(215, unsupported_limit, CUDA_ERROR_UNSUPPORTED_LIMIT, 0, "the device has no such limit; leave it unset")           \
  X(216, context_already_in_use, CUDA_ERROR_CONTEXT_ALREADY_IN_USE, 0,                                                 \
    "another thread has exclusive use of the context; release it there first")                                         \
  X(217, peer_access_unsupported, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 0,                                               \
    "these devices cannot access each other's memory; copy between them instead")                                      \
  X(218, invalid_ptx, CUDA_ERROR_INVALID_PTX, 0, "the PTX did not compile; see the log")                               \
  X(219, invalid_graphics_context, CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, 0,                                             \
    "the OpenGL or DirectX context is not valid; make one current first")                                              \
  X(220, nvlink_uncorrectable, CUDA_ERROR_NVLINK_UNCORRECTABLE, 0,                                                     \
    "an NVLink transfer failed beyond repair; have the hardware checked")                                              \
  X(221, jit_compiler_not_found, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 0,                                                 \
    "the driver's PTX compiler is missing; reinstall the driver, or load a cubin")                                     \
  X(222, unsupported_ptx_version, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 0,                                               \
    "the PTX is newer than the driver; update the driver, or compile to a cubin or with an older toolkit")             \
  X(223, jit_compilation_disabled, CUDA_ERROR_JIT_COMPILATION_DISABLED, 0,                                             \
    "compiling PTX is switched off; unset CUDA_DISABLE_PTX_JIT, or load a cubin")                                      \
  X(224, unsupported_exec_affinity, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, 0,                                           \
    "the device lacks this kind of execution affinity; create the context without it")                                 \
  X(225, unsupported_devside_sync, CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC, 0,                                             \
    "the code synchronizes from the device, which this device cannot do; remove that call")                            \
  X(226, contained, CUDA_ERROR_CONTAINED, 1,                                                                           \
    "the device contained a fault, often a bad peer access or a hardware error; restart the process")                  \
  X(300, invalid_source, CUDA_ERROR_INVALID_SOURCE, 0, "the kernel source is not valid; see the log")                  \
  X(301, file_not_found, CUDA_ERROR_FILE_NOT_FOUND, 0, "the file was not found; check its path")                       \
  X(302, shared_object_symbol_not_found, CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, 0,                                 \
    "a symbol of a shared object was not found; reinstall the driver")                                                 \
  X(303, shared_object_init_failed, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, 0,                                           \
    "a shared object failed to start; reinstall the driver")                                                           \
  X(304, operating_system, CUDA_ERROR_OPERATING_SYSTEM, 0,                                                             \
    "a call to the operating system failed; check permissions and resource limits")                                    \
  X(400, invalid_handle, CUDA_ERROR_INVALID_HANDLE, 0,                                                                 \
    "the handle is not valid; its object may be closed or belong to another context")                                  \
  X(401, illegal_state, CUDA_ERROR_ILLEGAL_STATE, 0,                                                                   \
    "the object is in the wrong state for this call; check the order of the calls")                                    \
  X(402, lossy_query, CUDA_ERROR_LOSSY_QUERY, 0,                                                                       \
    "the answer does not fit this version of the call; use the newer one")                                             \
  X(500, not_found, CUDA_ERROR_NOT_FOUND, 0,                                                                           \
    "the name or address was not found; check its spelling, and that C++ has not mangled it")                          \
  X(600, not_ready, CUDA_ERROR_NOT_READY, 0, "queued work has not finished; ask again later, or wait for it")          \
  X(700, illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS, 1,                                                               \
    "a kernel accessed an invalid address; check its indices and pointers, then restart the process")                  \
  X(701, launch_out_of_resources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 0,                                               \
    "the launch needs more registers or memory than a block may have; use a smaller block")                            \
  X(702, launch_timeout, CUDA_ERROR_LAUNCH_TIMEOUT, 1,                                                                 \
    "a kernel ran past the watchdog's limit; split the work, then restart the process")                                \
  X(703, launch_incompatible_texturing, CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING, 0,                                   \
    "the kernel mixes texturing modes; use one of them")                                                               \
  X(704, peer_access_already_enabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 0,                                       \
    "peer access is enabled already; there is no need to enable it again")                                             \
  X(705, peer_access_not_enabled, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, 0,                                               \
    "peer access is not enabled; enable it first")                                                                     \
  X(708, primary_context_active, CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, 0,                                                 \
    "the primary context is running already; set its flags before first use")                                          \
  X(709, context_is_destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED, 0, "the context has been destroyed; create a new one") \
  X(710, assert, CUDA_ERROR_ASSERT, 1, "an assertion in a kernel failed; fix its cause and use a new context")         \
  X(711, too_many_peers, CUDA_ERROR_TOO_MANY_PEERS, 0,                                                                 \
    "the device has as many peers as it can have; disable one first")                                                  \
  X(712, host_memory_already_registered, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 0,                                 \
    "the host memory is registered already; unregister it first")                                                      \
  X(713, host_memory_not_registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 0,                                         \
    "the host memory is not registered; register it first")                                                            \
  X(714, hardware_stack_error, CUDA_ERROR_HARDWARE_STACK_ERROR, 1,                                                     \
    "a kernel overflowed or damaged its stack; raise the stack limit or recurse less, then restart the process")       \
  X(715, illegal_instruction, CUDA_ERROR_ILLEGAL_INSTRUCTION, 1,                                                       \
    "a kernel ran an illegal instruction; rebuild it, then restart the process")                                       \
  X(716, misaligned_address, CUDA_ERROR_MISALIGNED_ADDRESS, 1,                                                         \
    "a kernel used a misaligned address; align each access to its size, then restart the process")                     \
  X(717, invalid_address_space, CUDA_ERROR_INVALID_ADDRESS_SPACE, 1,                                                   \
    "a kernel used an address in the wrong state space; check its pointers, then restart the process")                 \
  X(718, invalid_pc, CUDA_ERROR_INVALID_PC, 1,                                                                         \
    "a kernel jumped to an invalid address; check its function pointers, then restart the process")                    \
  X(719, launch_failed, CUDA_ERROR_LAUNCH_FAILED, 1,                                                                   \
    "a kernel failed while running; check it with a memory checker, then restart the process")                         \
  X(720, cooperative_launch_too_large, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 0,                                     \
    "the cooperative launch has more blocks than can run at once; use a smaller grid")                                 \
  X(721, tensor_memory_leak, CUDA_ERROR_TENSOR_MEMORY_LEAK, 1,                                                         \
    "a kernel ended with tensor memory still allocated; free it in the kernel, then restart the process")              \
  X(800, not_permitted, CUDA_ERROR_NOT_PERMITTED, 0,                                                                   \
    "the call is not allowed here; a stream callback, for one, must not call CUDA")                                    \
  X(801, not_supported, CUDA_ERROR_NOT_SUPPORTED, 0,                                                                   \
    "this driver or device lacks the feature; do without it, or update the driver")                                    \
  X(802, system_not_ready, CUDA_ERROR_SYSTEM_NOT_READY, 0,                                                             \
    "the system is not ready for CUDA; check that the fabric manager and other driver services run")                   \
  X(803, system_driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 0,                                                 \
    "the driver library and the kernel module differ in version; reboot, or reinstall the driver")                     \
  X(804, compat_not_supported_on_device, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 0,                                 \
    "this GPU cannot use the forward-compatibility package; remove cuda-compat from the library path")                 \
  X(805, mps_connection_failed, CUDA_ERROR_MPS_CONNECTION_FAILED, 0,                                                   \
    "the MPS server could not be reached; check that its daemon runs")                                                 \
  X(806, mps_rpc_failure, CUDA_ERROR_MPS_RPC_FAILURE, 0, "a request to the MPS server failed; see its log")            \
  X(807, mps_server_not_ready, CUDA_ERROR_MPS_SERVER_NOT_READY, 0, "the MPS server is not ready; try again later")     \
  X(808, mps_max_clients_reached, CUDA_ERROR_MPS_MAX_CLIENTS_REACHED, 0,                                               \
    "the MPS server has all the clients it can take; end one of them")                                                 \
  X(809, mps_max_connections_reached, CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED, 0,                                       \
    "the MPS server has all the connections it can take; lower CUDA_DEVICE_MAX_CONNECTIONS")                           \
  X(810, mps_client_terminated, CUDA_ERROR_MPS_CLIENT_TERMINATED, 1,                                                   \
    "the MPS server ended this client; restart the process")                                                           \
  X(811, cdp_not_supported, CUDA_ERROR_CDP_NOT_SUPPORTED, 0,                                                           \
    "the module launches kernels from kernels, which this setup cannot do; do without that")                           \
  X(812, cdp_version_mismatch, CUDA_ERROR_CDP_VERSION_MISMATCH, 0,                                                     \
    "the module mixes versions of dynamic parallelism; rebuild its parts with one toolkit")                            \
  X(900, stream_capture_unsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 0,                                         \
    "the call is not allowed during a stream capture; move it before or after the capture")                            \
  X(901, stream_capture_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 0,                                         \
    "an earlier error invalidated the capture; end it and capture again")                                              \
  X(902, stream_capture_merge, CUDA_ERROR_STREAM_CAPTURE_MERGE, 0,                                                     \
    "the call would join two separate captures; keep them apart")                                                      \
  X(903, stream_capture_unmatched, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 0,                                             \
    "the capture did not begin in this stream; end it in the stream that began it")                                    \
  X(904, stream_capture_unjoined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 0,                                               \
    "a stream joined the capture and was never waited for; make the first stream wait for it")                         \
  X(905, stream_capture_isolation, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 0,                                             \
    "captured work would depend on work outside the capture; wait for that before capturing")                          \
  X(906, stream_capture_implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 0,                                               \
    "the default stream cannot be used while a blocking stream captures; name a stream, or capture on a non-blocking " \
    "one")                                                                                                             \
  X(907, captured_event, CUDA_ERROR_CAPTURED_EVENT, 0,                                                                 \
    "the event was last recorded during a capture; record it again outside one")                                       \
  X(908, stream_capture_wrong_thread, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 0,                                       \
    "the capture began on another thread; end it there, or use relaxed mode")                                          \
  X(909, timeout, CUDA_ERROR_TIMEOUT, 0, "the wait ran out of time; wait longer")                                      \
  X(910, graph_exec_update_failure, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, 0,                                           \
    "the graph changed too much to be updated in place; instantiate it again")                                         \
  X(911, external_device, CUDA_ERROR_EXTERNAL_DEVICE, 1,                                                               \
    "a device outside CUDA reported a fault; restart the process")                                                     \
  X(912, invalid_cluster_size, CUDA_ERROR_INVALID_CLUSTER_SIZE, 0,                                                     \
    "the cluster size is not valid; choose one that divides the grid and suits the device")                            \
  X(913, function_not_loaded, CUDA_ERROR_FUNCTION_NOT_LOADED, 0, "the function is not loaded yet; load it first")      \
  X(914, invalid_resource_type, CUDA_ERROR_INVALID_RESOURCE_TYPE, 0,                                                   \
    "the resource is of the wrong type for this call; pass another")                                                   \
  X(915, invalid_resource_configuration, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, 0,                                 \
    "the resources are insufficient or do not apply; change their configuration")                                      \
  X(916, key_rotation, CUDA_ERROR_KEY_ROTATION, 0, "rotating the encryption keys failed; restart the process")         \
  X(917, stream_detached, CUDA_ERROR_STREAM_DETACHED, 0,                                                               \
    "the stream's green context has been destroyed; create a new stream")                                              \
  X(999, unknown, CUDA_ERROR_UNKNOWN, 0,                                                                               \
    "the driver failed without saying why; see the system log, or reload the driver")

#endif
