/* The module's only output. It is for warnings, and for errors that cannot be raised to any caller. */
#ifndef LUACUDA_DRIVER_LOG_H
#define LUACUDA_DRIVER_LOG_H

#include "luacuda.h"

/* Gives the text, as one line, to the host's function. If there is none, writes "luacuda: " and the line to stderr. */
__attribute__((format(printf, 1, 2))) void luacuda_log(const char *format, ...);

typedef int LogSetter(luacuda_Log function, void *data);
LogSetter luacuda_log_to;

/* Passes the host's function, now and whenever it changes, to another copy of luacuda that serves one of its states. */
void luacuda_share_log(LogSetter *set_theirs);

#endif
