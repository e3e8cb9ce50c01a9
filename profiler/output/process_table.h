/* The text report's list of processes, which tells apart those that have one name. */
#ifndef PMC_OUTPUT_PROCESS_TABLE_H
#define PMC_OUTPUT_PROCESS_TABLE_H

#include "profiler/output/output.h"

/* Writes nothing unless the view is by process. */
output_writer put_process_table;

#endif
