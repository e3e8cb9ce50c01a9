/* The profile in memory: a sink that adds equal samples up, so that memory follows stacks. */
#ifndef PMC_MODEL_PROFILE_H
#define PMC_MODEL_PROFILE_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

#endif
