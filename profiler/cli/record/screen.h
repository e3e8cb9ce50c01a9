/* The whole terminal, through ncurses. It is put back however the process ends, but for SIGKILL. */
#ifndef PMC_CLI_SCREEN_H
#define PMC_CLI_SCREEN_H

#include <stdbool.h>

#include "internal/error.h"

/* Other keys are their characters. */
enum {
    SCREEN_NO_KEY = -1,
    SCREEN_ENTER = '\n',
    SCREEN_ESCAPE = 27,
    SCREEN_UP = 0x1000,
    SCREEN_DOWN,
    SCREEN_LEFT,
    SCREEN_RIGHT,
    SCREEN_PAGE_UP,
    SCREEN_PAGE_DOWN,
    SCREEN_HOME,
    SCREEN_END,
    SCREEN_OTHER, /* a new size too */
};

enum screen_look {
    LOOK_PLAIN,
    LOOK_BOLD,
    LOOK_BAR,
    LOOK_CHOSEN,
    LOOK_HOT,
    LOOK_WARNING,
};

/* Whether standard input and output are a terminal that can do more than print lines. */
bool screen_is_wanted(void);

/* Call it after cli_catch_signals. A failure changes nothing. The rest need its success. */
int screen_open(struct error *error);
void screen_close(void);

/* Never blocks. */
int screen_key(void);

int screen_rows(void);
int screen_columns(void);

/* Begins a page. Finish it before the next screen_key, which would show it as it stands. */
void screen_clear(void);

/* Text may hold any bytes. */
void screen_line(int row, enum screen_look look, const char *text);

/* As screen_line, but goes on in further rows, short of `end`. Returns the next free row. */
int screen_paragraph(int row, int end, enum screen_look look, const char *text);

void screen_show(void);

#endif
