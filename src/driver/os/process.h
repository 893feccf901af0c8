/* Runs a program of ours as a child process, and exchanges bytes with it. No call here raises a signal, changes a
 * handler, or depends on the state of the standard streams. */
#ifndef LUACUDA_DRIVER_OS_PROCESS_H
#define LUACUDA_DRIVER_OS_PROCESS_H

#include "driver/os/os.h"

/* One side of the connection between a parent and its child: descriptors on POSIX, and handles on Windows. */
typedef struct Channel {
  intptr_t in, out;
} Channel;

typedef struct Process {
  Channel channel;
  intptr_t id;
} Process;

/* The child takes no signal that is meant for its parent, so it must exit when its channel ends. Leaves the reason for
 * a failure in errno. */
bool luacuda_process_start(Process *process, const char *program);

/* Ends the channel, and waits for the child to exit. */
void luacuda_process_finish(const Process *process);

/* The child's first call. It lets go of what it inherited, and makes a crash silent. */
Channel luacuda_process_begin_child(void);

/* Each moves all the bytes, or returns false because the other side has gone. */
bool luacuda_channel_write(Channel channel, const void *bytes, size_t size);
bool luacuda_channel_read(Channel channel, void *bytes, size_t size);

/* Returns true as soon as a read would not block. Returns false after about that long, or sooner on a signal. */
bool luacuda_channel_wait(Channel channel, int milliseconds);

#endif
