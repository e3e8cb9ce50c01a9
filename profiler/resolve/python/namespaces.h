/* A thread in a container knows itself by another id than the one in its samples. */
#ifndef PMC_RESOLVE_PYTHON_NAMESPACES_H
#define PMC_RESOLVE_PYTHON_NAMESPACES_H

#include "profiler/resolve/python/messages.h"

/* That of a process, or with 0 our own. All zeros for the initial one, and where it is unknown. */
struct pid_namespace pid_namespace_of(int32_t pid);

/* The id that a thread sees for itself, or `tid` where that is unknown. */
uint32_t tid_in_own_namespace(int32_t tid);

#endif
