/* The system calls behind files.h, for Windows. */
#include "driver/os/files.h"

#ifdef _WIN32
#include "driver/os/windows.h"

#include <errno.h>
#include <stdio.h>
#include <windows.h>

bool luacuda_windows_failed(void) {
  switch (GetLastError()) {
  case ERROR_FILE_NOT_FOUND:
  case ERROR_PATH_NOT_FOUND:
  case ERROR_INVALID_NAME:
  case ERROR_INVALID_DRIVE:
  case ERROR_BAD_NETPATH: errno = ENOENT; break;
  case ERROR_ACCESS_DENIED:
  case ERROR_SHARING_VIOLATION: errno = EACCES; break;
  case ERROR_FILENAME_EXCED_RANGE: errno = ENAMETOOLONG; break;
  case ERROR_DISK_FULL:
  case ERROR_HANDLE_DISK_FULL: errno = ENOSPC; break;
  case ERROR_WRITE_PROTECT: errno = EROFS; break;
  case ERROR_TOO_MANY_OPEN_FILES: errno = EMFILE; break;
  default: errno = EIO;
  }
  return false;
}

/* Opens with all sharing modes, so that another process may still remove or replace the file.
 * Returns NULL on failure. */
static HANDLE open_file(const char *path, DWORD access, DWORD disposition) {
  wchar_t wide[LUACUDA_PATH_SIZE];
  if (!luacuda_path_widen(wide, path)) return NULL;
  const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE file = CreateFileW(wide, access, sharing, NULL, disposition, FILE_FLAG_BACKUP_SEMANTICS, NULL);
  if (file != INVALID_HANDLE_VALUE) return file;
  luacuda_windows_failed();
  return NULL;
}

static uint64_t joined(DWORD high, DWORD low) { return (uint64_t)high << 32 | low; }

/* Windows counts tenths of a microsecond from 1601. */
static int64_t since_1970(FILETIME time) {
  return (int64_t)((joined(time.dwHighDateTime, time.dwLowDateTime) - 116444736000000000ULL) * 100);
}

bool luacuda_file_info(const char *path, FileInfo *info) {
  HANDLE file = open_file(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING);
  if (!file) return false;
  BY_HANDLE_FILE_INFORMATION found = {0};
  bool on_disk = GetFileType(file) == FILE_TYPE_DISK; /* NUL and pipes are not */
  bool known = !on_disk || GetFileInformationByHandle(file, &found) || luacuda_windows_failed();
  CloseHandle(file);
  bool is_folder = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
  *info = (FileInfo){on_disk && !is_folder, is_folder, joined(found.nFileSizeHigh, found.nFileSizeLow),
                     since_1970(found.ftLastWriteTime)};
  return known;
}

bool luacuda_file_read(const char *path, char *bytes, size_t size) {
  HANDLE file = open_file(path, GENERIC_READ, OPEN_EXISTING);
  if (!file) return false;
  for (DWORD count; size > 0 && ReadFile(file, bytes, luacuda_io_piece(size), &count, NULL) && count > 0; size -= count)
    bytes += count;
  CloseHandle(file);
  if (size > 0) errno = EIO;
  return size == 0;
}

void luacuda_file_touch(const char *path) {
  HANDLE file = open_file(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING);
  if (!file) return;
  FILETIME now;
  GetSystemTimeAsFileTime(&now);
  SetFileTime(file, NULL, &now, &now);
  CloseHandle(file);
}

void luacuda_file_remove(const char *path) {
  wchar_t wide[LUACUDA_PATH_SIZE];
  if (luacuda_path_widen(wide, path)) DeleteFileW(wide);
}

/* The folder inherits its parent's permissions. Below LOCALAPPDATA, those admit only this user. */
void luacuda_folder_make_one(const char *path) {
  wchar_t wide[LUACUDA_PATH_SIZE];
  if (luacuda_path_widen(wide, path)) CreateDirectoryW(wide, NULL);
}

void luacuda_folder_list(const char *path, FileVisitor visit, void *data) {
  char name[LUACUDA_PATH_SIZE];
  wchar_t everything[LUACUDA_PATH_SIZE];
  if (!luacuda_path_join(name, path, "*") || !luacuda_path_widen(everything, name)) return;
  WIN32_FIND_DATAW entry;
  HANDLE search = FindFirstFileW(everything, &entry);
  if (search == INVALID_HANDLE_VALUE) return;
  while (!(luacuda_path_narrow(name, entry.cFileName) && visit(name, data)) && FindNextFileW(search, &entry)) {
  }
  FindClose(search);
}

bool luacuda_user_cache_folder(char path[LUACUDA_PATH_SIZE]) {
  char storage[LUACUDA_PATH_SIZE];
  const char *folder = luacuda_path_variable("LOCALAPPDATA", storage);
  return folder && *folder && snprintf(path, LUACUDA_PATH_SIZE, "%s", folder) < LUACUDA_PATH_SIZE;
}
#endif
