/* Restricted mode's checks on what is given to NVRTC, which has no switch that turns off its access to files.
 * They catch accidents and are no sandbox: a directive that is disguised, for example by a digraph, passes them. */
#ifndef LUACUDA_BINDING_COMPILE_RESTRICTED_H
#define LUACUDA_BINDING_COMPILE_RESTRICTED_H

#include "binding/base/state.h"

/* Raises not_permitted unless the option is known to name no file. */
void luacuda_check_restricted_option(lua_State *L, const char *option);

/* Raises not_permitted if `text` includes a file by anything but a plain relative name. Restricted mode gives NVRTC no
 * folder to search, so it finds such a name only among the headers in memory. */
void luacuda_check_restricted_source(lua_State *L, const char *text);

#endif
