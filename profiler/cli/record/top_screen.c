#include "profiler/cli/record/top_screen.h"

#include "profiler/cli/record/screen.h"
#include "profiler/model/text.h"
#include "profiler/output/live_text.h"

void top_screen_free(struct top_screen *top)
{
    vec_free(&top->opened);
    vec_free(&top->rows);
}

#if HAVE_NCURSES

#define HEADING_ROWS 3
#define MAX_NOTICE_ROWS 3
#define HOT_SHARE 0.05

static const struct live_event *shown_event(const struct top_screen *top)
{
    return &top->profile->events.items[top->event];
}

static uint32_t opened_function(const struct top_screen *top)
{
    return top->opened.count ? top->opened.items[top->opened.count - 1] : NO_ID;
}

static uint32_t chosen_function(const struct top_screen *top)
{
    return top->cursor < top->rows.count ? top->rows.items[top->cursor].function : NO_ID;
}

/* Puts the cursor on `wanted` if that has a row, else on the first. */
static int list_rows(struct top_screen *top, uint32_t wanted)
{
    int result = top->opened.count
                     ? live_callers(shown_event(top), opened_function(top), &top->rows)
                     : live_functions(shown_event(top), top->by_total, &top->rows);

    top->cursor = 0;
    for (size_t i = 0; i < top->rows.count; i++)
        if (top->rows.items[i].function == wanted)
            top->cursor = i;
    return result;
}

static int refresh_rows(struct top_screen *top)
{
    return list_rows(top, top->follows_function ? chosen_function(top) : NO_ID);
}

static void move_cursor(struct top_screen *top, int64_t step)
{
    int64_t wanted = (int64_t)top->cursor + step;
    int64_t last = (int64_t)top->rows.count - 1;

    wanted = wanted > last ? last : wanted;
    top->cursor = wanted > 0 ? (size_t)wanted : 0;
    top->follows_function = top->cursor > 0;
}

static int open_callers(struct top_screen *top)
{
    uint32_t function = chosen_function(top);

    if (function == NO_ID)
        return 0;
    top->follows_function = false;
    return vec_push(&top->opened, function) ? -ENOMEM : list_rows(top, NO_ID);
}

static int close_callers(struct top_screen *top)
{
    if (!top->opened.count)
        return 0;

    int result = list_rows(top, top->opened.items[--top->opened.count]);
    top->follows_function = top->cursor > 0;
    return result;
}

static int64_t cursor_step(int key)
{
    static const struct {
        int key, rows, pages;
    } steps[] = {
        {SCREEN_UP, -1, 0},          {'k', -1, 0},
        {SCREEN_DOWN, 1, 0},         {'j', 1, 0},
        {SCREEN_PAGE_UP, 0, -1},     {SCREEN_PAGE_DOWN, 0, 1},
        {SCREEN_HOME, INT32_MIN, 0}, {SCREEN_END, INT32_MAX, 0},
    };

    for (size_t i = 0; i < ARRAY_COUNT(steps); i++)
        if (key == steps[i].key)
            return steps[i].rows + steps[i].pages * (screen_rows() - HEADING_ROWS - 1);
    return 0;
}

static int handle_key(struct top_screen *top, int key)
{
    if (top->shows_notices && key != 'q' && key != SCREEN_OTHER) {
        top->shows_notices = false;
        return 0;
    }
    switch (key) {
    case 'q':
        top->wants_to_quit = true;
        return 0;
    case SCREEN_ENTER:
    case SCREEN_RIGHT:
        return open_callers(top);
    case SCREEN_ESCAPE:
    case SCREEN_LEFT:
        return close_callers(top);
    case 'e':
    case '\t':
        top->event = (top->event + 1) % (uint32_t)top->profile->events.count;
        return refresh_rows(top);
    case 's':
        top->by_total = !top->by_total;
        return refresh_rows(top);
    case 'd':
        top->profile->half_life = top->profile->half_life ? 0 : top->half_life;
        return 0;
    case 'z':
        live_profile_clear(top->profile);
        return refresh_rows(top);
    case 'w':
        top->shows_notices = true;
        return 0;
    default:
        if (cursor_step(key))
            move_cursor(top, cursor_step(key));
        return 0;
    }
}

/* Draws the line and empties it. */
static void draw_line(int row, enum screen_look look, struct buffer *line)
{
    screen_line(row, look, buffer_text(line));
    line->size = 0;
}

static void describe_view(const struct top_screen *top, struct buffer *line)
{
    const struct catalog *catalog = top->profile->catalog;

    if (top->opened.count) {
        const struct function *function = &catalog->functions.items[opened_function(top)];

        buffer_printf(line, "Callers of %s", catalog_text(catalog, function->name));
        return;
    }
    buffer_printf(line, "by %s, ", top->by_total ? "total" : "self");
    if (!top->profile->half_life)
        buffer_append_text(line, "no decay");
    else
        buffer_printf(line, "half-life %s",
                      text_amount((double)top->half_life, "nanoseconds").text);
    if (catalog->events.count > 1)
        buffer_printf(line, ", event %u of %zu", top->event + 1, catalog->events.count);
    buffer_printf(line, ": %s", catalog_fact(catalog, "command"));
}

static void draw_rows(struct top_screen *top, int end, struct buffer *line)
{
    const struct live_event *event = shown_event(top);
    const struct catalog *catalog = top->profile->catalog;
    size_t room = end > HEADING_ROWS ? (size_t)(end - HEADING_ROWS) : 1;
    size_t columns = (size_t)screen_columns();

    if (top->first_row > top->cursor || top->rows.count <= room)
        top->first_row = top->rows.count <= room ? 0 : top->cursor;
    if (top->cursor >= top->first_row + room)
        top->first_row = top->cursor - room + 1;
    if (!top->rows.count)
        screen_line(HEADING_ROWS, LOOK_PLAIN, top->opened.count ? "  none" : "  no samples yet");

    for (size_t i = top->first_row; i < top->rows.count && i < top->first_row + room; i++) {
        const struct live_row *row = &top->rows.items[i];
        enum screen_look look = row->self >= HOT_SHARE * event->weight ? LOOK_HOT : LOOK_PLAIN;

        if (top->opened.count)
            live_describe_caller(catalog, row,
                                 event->functions.items[opened_function(top)].total.weight, columns,
                                 line);
        else
            live_describe_function(catalog, row, event->weight, columns, line);
        draw_line(HEADING_ROWS + (int)(i - top->first_row), i == top->cursor ? LOOK_CHOSEN : look,
                  line);
    }
}

static void draw_table(struct top_screen *top, const struct notices *notices, struct buffer *line)
{
    size_t noted = notices->list.count < MAX_NOTICE_ROWS ? notices->list.count : MAX_NOTICE_ROWS;
    int end = screen_rows() - 1 - (int)noted;

    live_describe_event(top->profile, top->event, line);
    draw_line(0, LOOK_BOLD, line);
    describe_view(top, line);
    draw_line(1, LOOK_PLAIN, line);
    screen_line(2, LOOK_BAR, top->opened.count ? LIVE_CALLER_COLUMNS : LIVE_FUNCTION_COLUMNS);
    draw_rows(top, end, line);
    for (size_t i = 0; i < noted && end > HEADING_ROWS; i++)
        screen_line(end + (int)i, LOOK_WARNING, notices->list.items[i].text);

    buffer_printf(line, " q quit  Enter callers  %s  d decay  z zero",
                  top->opened.count ? "Esc back" : "s sort");
    if (top->profile->events.count > 1)
        buffer_append_text(line, "  e event");
    if (noted)
        buffer_printf(line, "  w warnings (%zu)", notices->list.count);
    draw_line(screen_rows() - 1, LOOK_BAR, line);
}

static void draw_notices(const struct notices *notices)
{
    int row = 2, end = screen_rows() - 1;

    screen_line(0, LOOK_BOLD, notices->list.count ? "Warnings" : "No warnings");
    vec_for_each(notice, &notices->list)
        row = screen_paragraph(row, end, LOOK_PLAIN, notice->text) + 1;
    screen_line(end, LOOK_BAR, " q quit  any other key goes back");
}

static int draw(struct top_screen *top)
{
    struct notices notices = {0};
    struct buffer line = {0};
    int result = live_gather_notices(top->profile, false, &notices);

    screen_clear();
    if (top->shows_notices)
        draw_notices(&notices);
    else
        draw_table(top, &notices, &line);
    screen_show();
    if (line.failed)
        result = -ENOMEM;
    buffer_free(&line);
    notices_free(&notices);
    return result;
}

int top_screen_update(struct top_screen *top, bool is_stale)
{
    /* A key acts on the rows that the user saw. */
    for (int key; (key = screen_key()) != SCREEN_NO_KEY; is_stale = true)
        if (handle_key(top, key))
            return -ENOMEM;
    if (!is_stale)
        return 0;
    return refresh_rows(top) ? -ENOMEM : draw(top);
}

#endif
