/* Each command lives in cmd_NAME.c. */
#ifndef PMC_CLI_COMMANDS_H
#define PMC_CLI_COMMANDS_H

#include "profiler/cli/common/cli.h"

extern const struct command record_command;
extern const struct command report_command;
extern const struct command script_command;
extern const struct command diff_command;
extern const struct command annotate_command;
extern const struct command top_command;
extern const struct command stat_command;
extern const struct command list_command;
extern const struct command doctor_command;
extern const struct command push_command;

#endif
