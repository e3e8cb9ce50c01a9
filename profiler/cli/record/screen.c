#include "profiler/cli/record/screen.h"

#include <locale.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "profiler/cli/common/cli.h"
#include "profiler/model/text.h"

bool screen_is_wanted(void)
{
    const char *term = getenv("TERM");

    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && term && strcmp(term, "dumb") != 0;
}

#if HAVE_NCURSES

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "symbolize/elf/mapped.h"

#define ESCAPE_DELAY_MS 25

static SCREEN *screen;
static bool has_color;

/* What a signal handler needs to put the terminal back, since it may not call ncurses. */
static struct termios saved_modes;
static char farewell[256];
static size_t farewell_size;

/* The rest of those that end a process; cli_catch_signals lets the usual ones end it in order. */
static const int fatal_signals[] = {SIGILL,  SIGTRAP, SIGABRT,   SIGBUS,  SIGFPE,
                                    SIGUSR1, SIGSEGV, SIGUSR2,   SIGALRM, SIGXCPU,
                                    SIGSYS,  SIGPROF, SIGVTALRM, SIGIO,   SIGPWR};
static struct sigaction saved_actions[NSIG];

static void restore_and_die(int number)
{
    ssize_t written = write(STDOUT_FILENO, farewell, farewell_size);

    (void)written;
    tcsetattr(STDOUT_FILENO, TCSANOW, &saved_modes);
    sigaction(number, &saved_actions[number], NULL);
    raise(number);
}

static void catch_fatal_signal(int number)
{
    struct sigaction action = {.sa_handler = restore_and_die};

    if (sigaction(number, NULL, &saved_actions[number]) == 0 &&
        saved_actions[number].sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

static void release_fatal_signal(int number)
{
    sigaction(number, &saved_actions[number], NULL);
}

static void for_each_fatal_signal(void (*act)(int number))
{
    /* The guard must stay in front: it passes on each SIGBUS that is not from a truncated file. */
    mapped_guard_remove();
    for (size_t i = 0; i < ARRAY_COUNT(fatal_signals); i++)
        act(fatal_signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        act(number);
    mapped_guard_install();
}

static void compose_farewell(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};

    for (size_t i = 0; i < ARRAY_COUNT(capabilities); i++) {
        const char *sequence = tigetstr(capabilities[i]);
        /* "$<" begins a request for padding, which is not for the terminal. */
        size_t size = sequence ? strcspn(sequence, "$") : 0;

        if (size && size <= sizeof(farewell) - farewell_size) {
            memcpy(farewell + farewell_size, sequence, size);
            farewell_size += size;
        }
    }
}

int screen_open(struct error *error)
{
    setlocale(LC_CTYPE, "");
    if (tcgetattr(STDOUT_FILENO, &saved_modes) == 0)
        screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return error_set(error, ENOTSUP,
                         "TERM names no terminal known here; set TERM=xterm, or install its "
                         "description (ncurses-base or ncurses-term)");
    compose_farewell();
    for_each_fatal_signal(catch_fatal_signal);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    has_color = cli_wants_color(stdout) && has_colors() && start_color() == OK &&
                use_default_colors() == OK;
    if (has_color) {
        init_pair(LOOK_CHOSEN, COLOR_BLACK, COLOR_CYAN);
        init_pair(LOOK_HOT, COLOR_RED, -1);
        init_pair(LOOK_WARNING, COLOR_YELLOW, -1);
    }
    return 0;
}

void screen_close(void)
{
    endwin();
    for_each_fatal_signal(release_fatal_signal);
    delscreen(screen);
    screen = NULL;
}

int screen_key(void)
{
    static const int keys[][2] = {
        {ERR, SCREEN_NO_KEY},        {KEY_ENTER, SCREEN_ENTER},     {KEY_UP, SCREEN_UP},
        {KEY_DOWN, SCREEN_DOWN},     {KEY_LEFT, SCREEN_LEFT},       {KEY_RIGHT, SCREEN_RIGHT},
        {KEY_PPAGE, SCREEN_PAGE_UP}, {KEY_NPAGE, SCREEN_PAGE_DOWN}, {KEY_HOME, SCREEN_HOME},
        {KEY_END, SCREEN_END},       {KEY_BACKSPACE, SCREEN_LEFT},
    };
    int key = getch();

    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        if (key == keys[i][0])
            return keys[i][1];
    return key < KEY_MIN ? key : SCREEN_OTHER;
}

int screen_rows(void)
{
    return LINES;
}

int screen_columns(void)
{
    return COLS;
}

static attr_t look_attributes(enum screen_look look)
{
    if (has_color && look >= LOOK_CHOSEN)
        return COLOR_PAIR(look);
    if (look == LOOK_BAR || look == LOOK_CHOSEN)
        return A_REVERSE;
    return look == LOOK_BOLD ? A_BOLD : A_NORMAL;
}

/* Fills one row, and returns the text that did not fit. */
static const char *draw_row(int row, enum screen_look look, const char *text)
{
    int column = 0;

    if (move(row, 0) == ERR)
        return "";
    attrset(look_attributes(look));
    for (const char *rest = text; *rest; text = rest) {
        wchar_t character = (wchar_t)text_next(&rest);

        if (wcwidth(character) < 0)
            character = L'?';
        if (column + wcwidth(character) > COLS)
            break;
        column += wcwidth(character);
        addnwstr(&character, 1);
    }
    for (; column < COLS; column++)
        addch(' ');
    return text;
}

void screen_line(int row, enum screen_look look, const char *text)
{
    draw_row(row, look, text);
}

int screen_paragraph(int row, int end, enum screen_look look, const char *text)
{
    while (*text && row < end)
        text = draw_row(row++, look, text);
    return row;
}

void screen_clear(void)
{
    erase();
}

void screen_show(void)
{
    refresh();
}

#else

int screen_open(struct error *error)
{
    return error_set(error, ENOTSUP,
                     "this build has no live screen; install libncurses-dev and build again");
}

#endif
