/* The text report's table of waits, by the program's own function and by kind. */
#ifndef PMC_OUTPUT_WAIT_TABLE_H
#define PMC_OUTPUT_WAIT_TABLE_H

#include "profiler/output/output.h"

/* Writes nothing unless the view shows waits. */
output_writer put_wait_table;

#endif
