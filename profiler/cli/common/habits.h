/* What to tell someone who types one of perf's commands or options that we lack. */
#ifndef PMC_CLI_HABITS_H
#define PMC_CLI_HABITS_H

/* `word` has its dashes. With no command, it is one. Returns our way of saying it, or NULL. */
const char *habit_advice(const char *command, const char *word);

#endif
