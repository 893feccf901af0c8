/* The list of all optional libraries, which `luacuda info` shows. */
#ifndef LUACUDA_DRIVER_LIBRARIES_H
#define LUACUDA_DRIVER_LIBRARIES_H

#include "driver/library.h"

/* Ends with NULL. */
extern Library *const luacuda_libraries[];

#endif
