/* The output formats. */
#ifndef PMC_OUTPUT_OUTPUT_H
#define PMC_OUTPUT_OUTPUT_H

#include "profiler/model/profile.h"

#endif
