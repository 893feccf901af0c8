/* process.h for Windows. The channel is two pipes, which the child gets as its standard input and standard error. */
#include "driver/os/process.h"

#ifdef _WIN32
#include "driver/os/windows.h"

#include <errno.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

/* The child inherits these two handles and no other. It has no console, so Ctrl-C does not reach it. */
static bool spawn(const wchar_t *program, HANDLE ends[2], PROCESS_INFORMATION *child) {
  _Alignas(16) char attributes[256];
  SIZE_T size = sizeof attributes;
  STARTUPINFOEXW startup = {.StartupInfo = {.cb = sizeof startup,
                                            .dwFlags = STARTF_USESTDHANDLES,
                                            .hStdInput = ends[0],
                                            .hStdError = ends[1]},
                            .lpAttributeList = (void *)attributes};
  if (!InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size)) return luacuda_windows_failed();
  bool started = (SetHandleInformation(ends[0], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
                  SetHandleInformation(ends[1], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
                  UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, ends,
                                            2 * sizeof *ends, NULL, NULL) &&
                  CreateProcessW(program, NULL, NULL, NULL, TRUE, EXTENDED_STARTUPINFO_PRESENT | DETACHED_PROCESS, NULL,
                                 NULL, &startup.StartupInfo, child)) ||
                 luacuda_windows_failed();
  DeleteProcThreadAttributeList(startup.lpAttributeList);
  return started;
}

static void close_all(HANDLE ends[2]) {
  for (int i = 0; i < 2; i++)
    if (ends[i]) CloseHandle(ends[i]);
}

bool luacuda_process_start(Process *process, const char *program) {
  wchar_t wide[LUACUDA_PATH_SIZE];
  HANDLE ours[2] = {NULL, NULL}, theirs[2] = {NULL, NULL};
  PROCESS_INFORMATION child = {0};
  if (!luacuda_path_widen(wide, program)) return false;
  bool piped = CreatePipe(&theirs[0], &ours[1], NULL, 0) && CreatePipe(&ours[0], &theirs[1], NULL, 0);
  bool started = piped ? spawn(wide, theirs, &child) : luacuda_windows_failed();
  close_all(theirs);
  if (started)
    CloseHandle(child.hThread);
  else
    close_all(ours);
  *process = (Process){{(intptr_t)ours[0], (intptr_t)ours[1]}, (intptr_t)child.hProcess};
  return started;
}

void luacuda_process_finish(const Process *process) {
  close_all((HANDLE[]){(HANDLE)process->channel.in, (HANDLE)process->channel.out});
  TerminateProcess((HANDLE)process->id, 0);
  WaitForSingleObject((HANDLE)process->id, INFINITE);
  CloseHandle((HANDLE)process->id);
}

/* The channel keeps a copy of the handle of standard error, so that nothing which is printed gets into it. */
Channel luacuda_process_begin_child(void) {
  HANDLE self = GetCurrentProcess(), out = NULL;
  DuplicateHandle(self, GetStdHandle(STD_ERROR_HANDLE), self, &out, 0, FALSE, DUPLICATE_SAME_ACCESS);
  (void)freopen(LUACUDA_NULL_DEVICE, "w", stderr);
  SetStdHandle(STD_ERROR_HANDLE, (HANDLE)_get_osfhandle(_fileno(stderr)));
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  return (Channel){(intptr_t)GetStdHandle(STD_INPUT_HANDLE), (intptr_t)out};
}

bool luacuda_channel_write(Channel channel, const void *bytes, size_t size) {
  DWORD count = 0;
  for (size_t done = 0; done < size; done += count)
    if (!WriteFile((HANDLE)channel.out, (const char *)bytes + done, luacuda_io_piece(size - done), &count, NULL))
      return false;
  return true;
}

bool luacuda_channel_read(Channel channel, void *bytes, size_t size) {
  DWORD count = 0;
  for (size_t done = 0; done < size; done += count)
    if (!ReadFile((HANDLE)channel.in, (char *)bytes + done, luacuda_io_piece(size - done), &count, NULL) || !count)
      return false;
  return true;
}

/* Windows cannot wait for an anonymous pipe, only look into it. */
bool luacuda_channel_wait(Channel channel, int milliseconds) {
  for (ULONGLONG end = GetTickCount64() + (ULONGLONG)milliseconds; GetTickCount64() < end; Sleep(1)) {
    DWORD waiting = 0;
    if (!PeekNamedPipe((HANDLE)channel.in, NULL, 0, NULL, &waiting, NULL) || waiting > 0) return true;
  }
  return false;
}
#endif
