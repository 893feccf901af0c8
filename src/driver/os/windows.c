/* The operating system's side of os.h, for Windows. */
#include "driver/os/windows.h"

#ifdef _WIN32
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <winsock2.h>

bool luacuda_path_widen(wchar_t wide[LUACUDA_PATH_SIZE], const char *path) {
  bool is_utf8 = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0) > 0;
  if (!MultiByteToWideChar(is_utf8 ? CP_UTF8 : CP_ACP, 0, path, -1, wide, LUACUDA_PATH_SIZE)) {
    errno = ENAMETOOLONG;
    return false;
  }
  for (wchar_t *slash = wide; (slash = wcschr(slash, L'/'));) *slash = L'\\';
  return true;
}

bool luacuda_path_narrow(char path[LUACUDA_PATH_SIZE], const wchar_t *wide) {
  return WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, LUACUDA_PATH_SIZE, NULL, NULL) > 0;
}

const char *luacuda_path_variable(const char *name, char storage[LUACUDA_PATH_SIZE]) {
  wchar_t wide_name[LUACUDA_PATH_SIZE];
  const wchar_t *value = luacuda_path_widen(wide_name, name) ? _wgetenv(wide_name) : NULL;
  return value && luacuda_path_narrow(storage, value) ? storage : getenv(name);
}

/* Whether a Windows call that returns the length of a path succeeded, and had room for the whole path. */
static bool fits(DWORD length) { return length > 0 && length < LUACUDA_PATH_SIZE; }

/* Makes a path absolute, which Windows needs to find the library's dependencies. A bare name stays as it is. */
static bool locate(wchar_t located[LUACUDA_PATH_SIZE], const char *name) {
  wchar_t wide[LUACUDA_PATH_SIZE];
  if (!strpbrk(name, "/\\")) return luacuda_path_widen(located, name);
  return luacuda_path_widen(wide, name) && fits(GetFullPathNameW(wide, LUACUDA_PATH_SIZE, located, NULL));
}

static bool find_in(const wchar_t *folders, const wchar_t *name, wchar_t found[LUACUDA_PATH_SIZE]) {
  return folders && *folders && fits(SearchPathW(folders, name, L".dll", LUACUDA_PATH_SIZE, found, NULL));
}

/* Searches the program's folder, the system folder and then PATH. Windows' own search would also try the working
 * folder, and so could run a stray nvcuda.dll that lies among a user's data. */
static bool find(const wchar_t *name, wchar_t found[LUACUDA_PATH_SIZE]) {
  wchar_t folder[LUACUDA_PATH_SIZE];
  wchar_t *separator = fits(GetModuleFileNameW(NULL, folder, LUACUDA_PATH_SIZE)) ? wcsrchr(folder, L'\\') : NULL;
  if (separator) separator[1] = L'\0';
  return (separator && find_in(folder, name, found)) ||
         (fits(GetSystemDirectoryW(folder, LUACUDA_PATH_SIZE)) && find_in(folder, name, found)) ||
         find_in(_wgetenv(L"PATH"), name, found);
}

/* Windows has one code for a missing library and for a library that lacks a dependency, so we look for the file. */
static void explain(const wchar_t *path, DWORD code, LibraryFailure *failure) {
  failure->absent = code == ERROR_MOD_NOT_FOUND && GetFileAttributesW(path) == INVALID_FILE_ATTRIBUTES;
  const char *reason = failure->absent                ? "no such file"
                       : code == ERROR_MOD_NOT_FOUND  ? "a library that it needs is missing"
                       : code == ERROR_PROC_NOT_FOUND ? "a library that it needs lacks a function"
                       : code == ERROR_BAD_EXE_FORMAT ? "it is not a DLL for this processor"
                                                      : "Windows did not load it";
  snprintf(failure->reason, sizeof failure->reason, "%s; error %lu", reason, code);
}

static HMODULE load(const wchar_t *path, LibraryFailure *failure) {
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* otherwise a broken file opens a dialog */
  HMODULE library = LoadLibraryExW(path, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  if (!library) explain(path, GetLastError(), failure);
  SetThreadErrorMode(mode, NULL);
  return library;
}

void *luacuda_library_open(const char *name, LibraryFailure *failure) {
  void *loaded = luacuda_library_loaded(name);
  if (loaded) return loaded;
  wchar_t located[LUACUDA_PATH_SIZE], found[LUACUDA_PATH_SIZE];
  if (!locate(located, name)) {
    *failure = (LibraryFailure){.reason = "its path is too long"};
    return NULL;
  }
  if (wcschr(located, L'\\')) return load(located, failure);
  if (find(located, found)) return load(found, failure);
  *failure = (LibraryFailure){.absent = true, .reason = "it is not beside the program, in System32 or on PATH"};
  return NULL;
}

void *luacuda_library_loaded(const char *name) {
  wchar_t located[LUACUDA_PATH_SIZE];
  HMODULE library = NULL;
  return locate(located, name) && GetModuleHandleExW(0, located, &library) ? library : NULL;
}

LibraryFunction luacuda_library_function(void *library, const char *symbol) {
  return (LibraryFunction)GetProcAddress(library, symbol);
}

static bool file_containing(LibraryFunction function, DWORD flags, char path[LUACUDA_PATH_SIZE]) {
  HMODULE library = NULL;
  if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, (LPCWSTR)(uintptr_t)function, &library))
    return false;
  wchar_t wide[LUACUDA_PATH_SIZE];
  return fits(GetModuleFileNameW(library, wide, LUACUDA_PATH_SIZE)) && luacuda_path_narrow(path, wide);
}

bool luacuda_library_path(LibraryFunction function, char path[LUACUDA_PATH_SIZE]) {
  return file_containing(function, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, path);
}

void luacuda_pin_self(char folder[LUACUDA_PATH_SIZE]) {
  bool found = file_containing((LibraryFunction)locate, GET_MODULE_HANDLE_EX_FLAG_PIN, folder);
  char *separator = found ? strrchr(folder, '\\') : NULL;
  *(separator ? separator + 1 : folder) = '\0';
}

uint64_t luacuda_now(void) {
  LARGE_INTEGER count, rate;
  QueryPerformanceCounter(&count);
  QueryPerformanceFrequency(&rate);
  return (uint64_t)((double)count.QuadPart * (1e9 / (double)rate.QuadPart));
}

/* Less than a millisecond only yields the processor. */
void luacuda_sleep(uint64_t nanoseconds) { Sleep((DWORD)(nanoseconds / 1000000)); }

bool luacuda_handles_ctrl_c(void) {
  void (*handler)(int) = signal(SIGINT, SIG_GET);
  return handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR;
}

void luacuda_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)before, (void)in_parent, (void)in_child;
}

/* Event loops on Windows wait for sockets only. This one is connected to itself, so it has no other sender. */
static bool connect_to_itself(SOCKET loop) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr *generic = (struct sockaddr *)&address;
  int size = sizeof address;
  u_long on = 1;
  return setsockopt(loop, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, (const char *)&on, sizeof on) == 0 &&
         bind(loop, generic, size) == 0 && getsockname(loop, generic, &size) == 0 &&
         connect(loop, generic, size) == 0 && ioctlsocket(loop, FIONBIO, &on) == 0;
}

bool luacuda_wakeup_open(Wakeup *wakeup) {
  WSADATA winsock;
  if (WSAStartup(MAKEWORD(2, 2), &winsock) != 0) return false;
  SOCKET loop = WSASocketW(AF_INET, SOCK_DGRAM, 0, NULL, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
  *wakeup = (Wakeup){.reader = (int)loop, .writer = (int)loop}; /* handles fit in 32 bits */
  if (loop != INVALID_SOCKET && connect_to_itself(loop)) return true;
  luacuda_wakeup_close(wakeup);
  return false;
}

void luacuda_wakeup_raise(const Wakeup *wakeup) { (void)send((SOCKET)wakeup->writer, "", 1, 0); }

/* The byte may not have arrived yet, so we wait for it. If it came later, the socket would be readable although
 * cuda.poll had nothing to do. */
void luacuda_wakeup_clear(const Wakeup *wakeup) {
  enum { LONGEST_DELIVERY_MS = 100 };
  WSAPOLLFD watched = {.fd = (SOCKET)wakeup->reader, .events = POLLRDNORM};
  (void)WSAPoll(&watched, 1, LONGEST_DELIVERY_MS);
  char bytes[16];
  while (recv(watched.fd, bytes, sizeof bytes, 0) > 0) {
  }
}

void luacuda_wakeup_close(const Wakeup *wakeup) {
  closesocket((SOCKET)wakeup->reader);
  WSACleanup();
}
#endif
