/* Replaces a file atomically, on Windows. */
#include "driver/os/replace.h"

#ifdef _WIN32
#include "driver/os/windows.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

static const char cannot_write[] = "cannot write";

typedef struct Job {
  const FilePiece *pieces;
  size_t count;
  FileRole role;
  bool exists;
  wchar_t target[LUACUDA_PATH_SIZE];
} Job;

static bool write_all(HANDLE file, const char *bytes, size_t size) {
  for (DWORD count; size > 0; size -= count, bytes += count)
    if (!WriteFile(file, bytes, luacuda_io_piece(size), &count, NULL) || count == 0) return luacuda_windows_failed();
  return true;
}

static bool write_and_close(HANDLE file, const Job *job, bool flush) {
  bool written = true;
  for (size_t i = 0; i < job->count && written; i++)
    written = write_all(file, job->pieces[i].bytes, job->pieces[i].size);
  written = written && (!flush || FlushFileBuffers(file) || luacuda_windows_failed());
  return (CloseHandle(file) || luacuda_windows_failed()) && written;
}

static bool name_temporary(wchar_t name[LUACUDA_PATH_SIZE], const Job *job) {
  static atomic_uint serial;
  char text[64];
  wchar_t suffix[LUACUDA_PATH_SIZE];
  (void)snprintf(text, sizeof text, ".luacuda-%lx-%lx.tmp", GetCurrentProcessId(), GetTickCount() * 1000 + serial++);
  const wchar_t *slash = wcsrchr(job->target, L'\\');
  size_t prefix_length = job->role == FILE_OF_CACHE ? wcslen(job->target)
                         : slash                    ? (size_t)(slash + 1 - job->target)
                                                    : 0;
  errno = ENAMETOOLONG;
  if (prefix_length + sizeof text > LUACUDA_PATH_SIZE || !luacuda_path_widen(suffix, text)) return false;
  wmemcpy(name, job->target, prefix_length);
  wcscpy(name + prefix_length, suffix);
  return true;
}

/* ReplaceFile keeps the old file's ACL, attributes and alternate streams. After one particular error it has already
 * removed the old file, so the temporary file is the only copy and must not be deleted. */
static const char *put_in_place(const wchar_t *temporary, const Job *job) {
  if (job->exists && ReplaceFileW(job->target, temporary, NULL, 0, NULL, NULL)) return NULL;
  bool old_is_gone = job->exists && GetLastError() == ERROR_UNABLE_TO_MOVE_REPLACEMENT;
  DWORD flags = MOVEFILE_REPLACE_EXISTING | (job->role == FILE_OF_USER ? MOVEFILE_WRITE_THROUGH : 0);
  if ((!job->exists || old_is_gone) && MoveFileExW(temporary, job->target, flags)) return NULL;
  luacuda_windows_failed();
  if (old_is_gone) return "the data is in a .luacuda-*.tmp file in the same folder, but cannot take the name";
  DeleteFileW(temporary);
  return "cannot replace";
}

/* Nobody else may open the temporary file, because it has its folder's permissions until the rename. */
static const char *write_and_rename(const Job *job) {
  wchar_t temporary[LUACUDA_PATH_SIZE];
  if (!name_temporary(temporary, job)) return cannot_write;
  HANDLE file = CreateFileW(temporary, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
  if (file == INVALID_HANDLE_VALUE) {
    luacuda_windows_failed();
    return cannot_write;
  }
  if (write_and_close(file, job, job->role == FILE_OF_USER)) return put_in_place(temporary, job);
  DeleteFileW(temporary);
  return cannot_write;
}

/* A file system that cannot give the final path has no links, so a failure is ignored. */
static void follow_links(HANDLE file, Job *job) {
  wchar_t final[LUACUDA_PATH_SIZE];
  DWORD length = GetFinalPathNameByHandleW(file, final, LUACUDA_PATH_SIZE, 0);
  if (length > 0 && length < LUACUDA_PATH_SIZE) wcscpy(job->target, final);
}

/* A user's path is in the process's code page, as it is for Lua's io, which will read the file back. */
static bool widen_as_io(wchar_t wide[LUACUDA_PATH_SIZE], const char *path) {
  char utf8[LUACUDA_PATH_SIZE];
  errno = ENAMETOOLONG;
  return MultiByteToWideChar(CP_ACP, 0, path, -1, wide, LUACUDA_PATH_SIZE) && luacuda_path_narrow(utf8, wide) &&
         luacuda_path_widen(wide, utf8);
}

const char *luacuda_file_replace(const char *path, const FilePiece *pieces, size_t count, FileRole role) {
  Job job = {.pieces = pieces, .count = count, .role = role};
  if (role == FILE_OF_CACHE) return luacuda_path_widen(job.target, path) ? write_and_rename(&job) : cannot_write;
  if (!widen_as_io(job.target, path)) return cannot_write;
  const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE old = CreateFileW(job.target, GENERIC_WRITE, sharing, NULL, OPEN_EXISTING, 0, NULL);
  if (old == INVALID_HANDLE_VALUE) {
    luacuda_windows_failed();
    return errno == ENOENT ? write_and_rename(&job) : cannot_write;
  }
  if (GetFileType(old) != FILE_TYPE_DISK) return write_and_close(old, &job, false) ? NULL : cannot_write;
  job.exists = true;
  follow_links(old, &job);
  CloseHandle(old);
  return write_and_rename(&job);
}
#endif
