/* Replaces a file atomically, on POSIX. */
#define _POSIX_C_SOURCE 200809L
#include "driver/os/replace.h"

#ifndef _WIN32
#include "driver/os/files.h"
#include "driver/os/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char cannot_write[] = "cannot write";

typedef struct Job {
  const FilePiece *pieces;
  size_t count;
  FileRole role;
  const struct stat *old; /* the file whose permissions the new one gets, or NULL */
  char target[LUACUDA_PATH_SIZE];
} Job;

static bool fail_with(int error) {
  errno = error;
  return false;
}

static bool write_all(int descriptor, const char *bytes, size_t size) {
  while (size > 0) {
    ssize_t written = write(descriptor, bytes, size);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return fail_with(written < 0 ? errno : ENOSPC);
    bytes += written;
    size -= (size_t)written;
  }
  return true;
}

static bool write_pieces(int descriptor, const Job *job) {
  for (size_t i = 0; i < job->count; i++)
    if (!write_all(descriptor, job->pieces[i].bytes, job->pieces[i].size)) return false;
  return true;
}

/* Pipes, and some file systems, cannot be flushed. That is not a failure. */
static bool flush(int descriptor) {
  while (fsync(descriptor) != 0)
    if (errno != EINTR) return errno == EINVAL || errno == ENOTSUP;
  return true;
}

/* Closes the descriptor. An earlier failure, with its errno, takes precedence over a failure to close. */
static const char *close_after(int descriptor, const char *failure) {
  int reason = errno;
  if (close(descriptor) != 0 && !failure) return cannot_write;
  errno = reason;
  return failure;
}

static const char *write_in_place(const char *path, const Job *job) {
  int descriptor = open(path, O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return cannot_write;
  return close_after(descriptor, write_pieces(descriptor, job) && flush(descriptor) ? NULL : cannot_write);
}

/* The length of the folder part, including its last slash. It is 0 for a bare name. */
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

/* Replaces `path` with the final target of its symbolic links, which need not exist. */
static bool follow_links(char path[LUACUDA_PATH_SIZE]) {
  enum { MAX_LINKS = 40 }; /* as in Linux */
  for (int links = 0; links <= MAX_LINKS; links++) {
    char next[LUACUDA_PATH_SIZE];
    ssize_t length = readlink(path, next, sizeof next);
    if (length <= 0) return true;
    size_t folder = next[0] == '/' ? 0 : (size_t)folder_length(path);
    if (folder + (size_t)length >= LUACUDA_PATH_SIZE) return fail_with(ENAMETOOLONG);
    memcpy(path + folder, next, (size_t)length);
    path[folder + (size_t)length] = '\0';
  }
  return fail_with(ELOOP);
}

/* A user's file name may already have the maximum length, so the temporary name does not include it. We cannot use
 * mkstemp, because a new file must get the mode that the umask or the folder's default ACL gives. */
static int create_temporary(char name[LUACUDA_PATH_SIZE], const Job *job) {
  enum { MAX_TRIES = 100, FOR_OWNER = 0600, FOR_ALL = 0666 };
  static atomic_uint serial;
  int prefix_length = job->role == FILE_OF_CACHE ? (int)strlen(job->target) : folder_length(job->target),
      descriptor = -1;
  mode_t mode = job->role == FILE_OF_CACHE || job->old ? FOR_OWNER : FOR_ALL;
  errno = EEXIST;
  for (int tries = 0; descriptor < 0 && errno == EEXIST && tries < MAX_TRIES; tries++) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    int length = snprintf(name, LUACUDA_PATH_SIZE, "%.*s.luacuda-%x-%x.tmp", prefix_length, job->target,
                          (unsigned)getpid(), (unsigned)now.tv_nsec + serial++);
    errno = ENAMETOOLONG;
    if (length < LUACUDA_PATH_SIZE) descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  }
  return descriptor;
}

/* The permissions are set after the contents, because a write clears the set-user-ID bit. */
static const char *fill(int descriptor, const Job *job) {
  if (!write_pieces(descriptor, job)) return cannot_write;
  if (job->old && !luacuda_copy_rights(descriptor, job->target, job->old))
    return "cannot keep the permissions and attributes of";
  return job->role == FILE_OF_CACHE || flush(descriptor) ? NULL : cannot_write;
}

/* Makes the rename durable. This is skipped for a folder that we may write but not read, since we cannot open it. */
static const char *flush_folder(const char *path) {
  static const char cannot_flush[] = "the file is written, but cannot flush the folder of";
  char folder[LUACUDA_PATH_SIZE + 1];
  (void)snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
  int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return errno == EACCES ? NULL : cannot_flush;
  return close_after(descriptor, flush(descriptor) ? NULL : cannot_flush);
}

static const char *write_and_rename(const Job *job) {
  char temporary[LUACUDA_PATH_SIZE];
  int descriptor = create_temporary(temporary, job);
  if (descriptor < 0) return job->old ? "cannot create a file beside" : cannot_write;
  const char *failure = close_after(descriptor, fill(descriptor, job));
  if (!failure && rename(temporary, job->target) != 0) failure = "cannot replace";
  if (!failure) return job->role == FILE_OF_USER ? flush_folder(job->target) : NULL;
  int reason = errno;
  (void)unlink(temporary);
  errno = reason;
  return failure;
}

const char *luacuda_file_replace(const char *path, const FilePiece *pieces, size_t count, FileRole role) {
  Job job = {.pieces = pieces, .count = count, .role = role};
  if (snprintf(job.target, sizeof job.target, "%s", path) >= LUACUDA_PATH_SIZE) {
    errno = ENAMETOOLONG;
    return cannot_write;
  }
  if (role == FILE_OF_CACHE) return write_and_rename(&job);
  struct stat old, named;
  bool exists = stat(path, &old) == 0;
  if ((!exists && errno != ENOENT) || !follow_links(job.target)) return cannot_write;
  if (!exists) return write_and_rename(&job);
  /* A link under /proc may lead to a file that has no name. */
  if (!S_ISREG(old.st_mode) || stat(job.target, &named) != 0) return write_in_place(path, &job);
  if (faccessat(AT_FDCWD, job.target, W_OK, AT_EACCESS) != 0) return cannot_write;
  job.old = &old;
  return write_and_rename(&job);
}
#endif
