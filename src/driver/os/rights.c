/* Copies a file's permissions and attributes to the file that replaces it.
 *
 * Linux stores an ACL as an extended attribute. When there is one, the mode's group bits are the ACL's mask and not the
 * group's permissions, so the mode must never be set without the ACL. */
#define _XOPEN_SOURCE 700 /* NOLINT: S_ISVTX */
#include "driver/os/rights.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_NAME "system.posix_acl_access"

enum { MAX_ATTRIBUTE_SIZE = 1 << 16 }; /* Linux's limit for a value, and for the list of names */

/* An ACL is a header, then little-endian entries of a 16-bit tag, 16 bits of rights and a 32-bit id. */
enum { ACL_HEADER_SIZE = 4, ACL_ENTRY_SIZE = 8, ACL_RIGHTS = 2 };
enum { TAG_OWNING_GROUP = 0x04, TAG_NAMED_GROUP = 0x08, TAG_MASK = 0x10, TAG_OTHERS = 0x20 };

typedef struct Transfer {
  int to;
  const char *from;
  size_t names_size;
  char names[MAX_ATTRIBUTE_SIZE];
  unsigned char value[MAX_ATTRIBUTE_SIZE], present[MAX_ATTRIBUTE_SIZE];
} Transfer;

static bool is_absent(int error) { return error == ENODATA || error == ENOTSUP; }

/* These attributes certify the old contents, and Linux drops or recomputes them on any write. */
static bool belongs_to_contents(const char *name) {
  return strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
         strcmp(name, "security.evm") == 0;
}

/* An attribute that is already equal is skipped, because setting a security label may be refused even then. */
static bool copy_attribute(Transfer *transfer, const char *name) {
  ssize_t size = getxattr(transfer->from, name, transfer->value, MAX_ATTRIBUTE_SIZE);
  if (size < 0) return is_absent(errno);
  bool is_present = fgetxattr(transfer->to, name, transfer->present, MAX_ATTRIBUTE_SIZE) == size &&
                    memcmp(transfer->present, transfer->value, (size_t)size) == 0;
  return is_present || fsetxattr(transfer->to, name, transfer->value, (size_t)size, 0) == 0;
}

/* Copies either the attributes named "system.*" or all the others. The former are the ACLs of other file systems, such
 * as NFS. A later chmod rewrites them, so the caller chooses when they are copied. */
static bool copy_attributes(Transfer *transfer, bool of_system) {
  for (const char *name = transfer->names; name < transfer->names + transfer->names_size; name += strlen(name) + 1) {
    bool is_selected = (strncmp(name, "system.", strlen("system.")) == 0) == of_system;
    if (is_selected && strcmp(name, ACL_NAME) != 0 && !belongs_to_contents(name) && !copy_attribute(transfer, name))
      return false;
  }
  return true;
}

/* If the new file has a different group, a user may move between the classes "group" and "others". So both classes get
 * only the permissions that every group and the others had in common. These two functions return the resulting mode. */
static mode_t narrow_mode(mode_t mode) {
  mode_t common = mode & mode >> 3 & S_IRWXO;
  return (mode & ~(mode_t)(S_IRWXG | S_IRWXO)) | common << 3 | common;
}

static mode_t narrow_acl(unsigned char *acl, size_t size, mode_t mode) {
  unsigned char common = S_IRWXO;
  for (size_t at = ACL_HEADER_SIZE; at + ACL_ENTRY_SIZE <= size; at += ACL_ENTRY_SIZE)
    if (acl[at] & (TAG_OWNING_GROUP | TAG_NAMED_GROUP | TAG_MASK | TAG_OTHERS)) common &= acl[at + ACL_RIGHTS];
  for (size_t at = ACL_HEADER_SIZE; at + ACL_ENTRY_SIZE <= size; at += ACL_ENTRY_SIZE)
    if (acl[at] & (TAG_OWNING_GROUP | TAG_OTHERS)) acl[at + ACL_RIGHTS] = common;
  return (mode & ~(mode_t)S_IRWXO) | common;
}

/* The new file may have inherited an ACL from its folder, which the old one lacks. */
static bool copy_acl(Transfer *transfer, bool same_group, mode_t *mode) {
  ssize_t size = getxattr(transfer->from, ACL_NAME, transfer->value, MAX_ATTRIBUTE_SIZE);
  if (size < 0 && !is_absent(errno)) return false;
  if (!same_group) *mode = size < 0 ? narrow_mode(*mode) : narrow_acl(transfer->value, (size_t)size, *mode);
  if (size >= 0) return fsetxattr(transfer->to, ACL_NAME, transfer->value, (size_t)size, 0) == 0;
  return fgetxattr(transfer->to, ACL_NAME, NULL, 0) < 0 ? is_absent(errno) : fremovexattr(transfer->to, ACL_NAME) == 0;
}

/* Only root may change a file's owner, and anyone else may choose only among their own groups. */
static bool copy_owner(int to, const struct stat *old, struct stat *now) {
  bool refused = fchown(to, old->st_uid, old->st_gid) != 0 && fchown(to, (uid_t)-1, old->st_gid) != 0;
  return !(refused && errno == EDQUOT) && fstat(to, now) == 0;
}

/* A file system without modes, such as FAT, may refuse chmod. That is harmless unless the file is then too open. */
static bool set_mode(int to, mode_t mode) {
  struct stat now;
  if (fchmod(to, mode) == 0) return true;
  return (errno == EPERM || errno == ENOTSUP) && fstat(to, &now) == 0 &&
         (now.st_mode & ~mode & (S_IRWXG | S_IRWXO)) == 0;
}

/* This process's access to the old file, expressed as the owner's bits of a mode. */
static mode_t own_rights(const char *path) {
  return (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0 ? S_IRUSR : 0) | S_IWUSR |
         (faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? S_IXUSR : 0);
}

static bool copy_all(Transfer *transfer, const struct stat *old) {
  ssize_t listed = listxattr(transfer->from, transfer->names, MAX_ATTRIBUTE_SIZE);
  if (listed < 0 && !is_absent(errno)) return false;
  transfer->names_size = listed < 0 ? 0 : (size_t)listed;
  struct stat now;
  if (!copy_attributes(transfer, false) || !copy_owner(transfer->to, old, &now)) return false;
  bool same_owner = now.st_uid == old->st_uid, same_group = now.st_gid == old->st_gid;
  mode_t special = same_owner && same_group ? S_ISUID | S_ISGID | S_ISVTX : 0;
  mode_t mode = old->st_mode & (special | S_IRWXU | S_IRWXG | S_IRWXO);
  if (!same_owner) mode = (mode & ~(mode_t)S_IRWXU) | own_rights(transfer->from);
  if (!copy_acl(transfer, same_group, &mode)) return false;
  if (same_owner && same_group) return set_mode(transfer->to, mode) && copy_attributes(transfer, true);
  return copy_attributes(transfer, true) && set_mode(transfer->to, mode);
}

bool luacuda_copy_rights(int to, const char *from, const struct stat *old) {
  Transfer *transfer = malloc(sizeof *transfer);
  if (!transfer) return false;
  transfer->to = to;
  transfer->from = from;
  bool copied = copy_all(transfer, old);
  int reason = errno;
  free(transfer);
  errno = reason;
  return copied;
}
#endif
