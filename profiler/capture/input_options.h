/* How a recording of any format is read. */
#ifndef PMC_CAPTURE_INPUT_OPTIONS_H
#define PMC_CAPTURE_INPUT_OPTIONS_H

#include "symbolize/module.h"

struct input_options {
    struct module_search search; /* where else to look for binaries and debug files */
    bool skip_lines;             /* the caller needs neither lines nor inlined calls */
    struct progress *progress;   /* or NULL */
    const char *path_advice;     /* for a path that names no recording; NULL advises -i */
};

#endif
