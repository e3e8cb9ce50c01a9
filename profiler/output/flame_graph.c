#include "profiler/output/flame_graph.h"

#include <math.h>

#include "profiler/model/text.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"

/* From flame_graph.mjs and flame_graph.css, by cmake/embed.cmake. */
extern const char flame_graph_script[], flame_graph_style[];

/* In pixels. The script stretches the page to the window, and learns the rest from the boxes. */
#define PAGE_WIDTH 1200
#define MARGIN 12
#define PLOT_WIDTH (PAGE_WIDTH - 2 * MARGIN)
#define HEADER_HEIGHT 60
#define ROW_HEIGHT 18
#define LINE_HEIGHT 17
#define LABEL_PADDING 4
#define CODE_CHARACTER_WIDTH 6.65
#define PROSE_CHARACTER_WIDTH 6.5

#define PROSE_COLUMNS ((size_t)(PLOT_WIDTH / PROSE_CHARACTER_WIDTH))
#define MIN_LABEL_COLUMNS 3
/* Without its script, the picture ends HAIR_ROWS above the top box that is HAIR_SHARE wide. */
#define HAIR_SHARE 0.004
#define HAIR_ROWS 3

struct drawing {
    FILE *out;
    const struct flame_graph *graph;
    uint32_t rows, still_rows;
    struct buffer room, details;
};

static void count_rows(struct drawing *drawing)
{
    drawing->rows = drawing->still_rows = 1;
    vec_for_each(box, &drawing->graph->layout->boxes) {
        if (box->row + 1 > drawing->rows)
            drawing->rows = box->row + 1;
        if (box->width >= HAIR_SHARE && box->row + 1 + HAIR_ROWS > drawing->still_rows)
            drawing->still_rows = box->row + 1 + HAIR_ROWS;
    }
    if (drawing->still_rows > drawing->rows)
        drawing->still_rows = drawing->rows;
}

/* As #rrggbb, since not every SVG renderer knows hsl(). */
static void put_fill(FILE *out, struct color color)
{
    static const int offsets[] = {0, 8, 4};
    double lightness = color.lightness / 100;
    double reach = color.saturation / 100 * fmin(lightness, 1 - lightness);

    fputs(" fill=\"#", out);
    for (size_t i = 0; i < ARRAY_COUNT(offsets); i++) {
        double sector = fmod(offsets[i] + color.hue / 30, 12);
        double level = lightness - reach * fmax(-1, fmin(1, fmin(sector - 3, 9 - sector)));

        fprintf(out, "%02x", (unsigned)(255 * level + 0.5));
    }
    putc('"', out);
}

/* The box under all others has the node NO_ID. */
static void put_box(struct drawing *drawing, const struct flame_box *box, const char *details,
                    struct color color)
{
    static const struct tree_frame all = {.name = "all", .module = ""};
    const struct flame_graph *graph = drawing->graph;
    bool is_whole = box->node == NO_ID;
    const struct tree_frame *frame = is_whole ? &all : call_tree_frame_of(graph->tree, box->node);
    FILE *out = drawing->out;
    double x = MARGIN + box->start * PLOT_WIDTH;
    double width = box->width * PLOT_WIDTH;
    double columns = (width - 2 * LABEL_PADDING) / CODE_CHARACTER_WIDTH;
    uint32_t y = HEADER_HEIGHT + (drawing->rows - 1 - box->row) * ROW_HEIGHT;

    fprintf(out, "<g data-start=\"%.8g\" data-share=\"%.8g\"", box->start, box->width);
    if (graph->old_shares)
        fprintf(out, " data-old=\"%.8g\"",
                is_whole ? 1 : graph->old_shares[box - graph->layout->boxes.items]);
    if (*frame->module) {
        fputs(" data-module=\"", out);
        put_markup(out, frame->module);
        putc('"', out);
    }
    fputs("><title>", out);
    put_markup(out, frame->name);
    putc('\n', out);
    put_markup(out, details);
    fprintf(out, "</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\"", x, y,
            width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1);
    put_fill(out, color);
    fputs("/>", out);
    if (columns >= MIN_LABEL_COLUMNS) {
        fprintf(out, "<text x=\"%.2f\" y=\"%u.5\">", x + LABEL_PADDING, y + 12);
        put_markup(out, fit_label(&drawing->room, frame->name, (size_t)columns));
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static void put_boxes(struct drawing *drawing)
{
    const struct flame_graph *graph = drawing->graph;

    fputs("<g id=\"boxes\">\n", drawing->out);
    put_box(drawing, &(struct flame_box){.node = NO_ID, .width = 1}, graph->whole,
            (struct color){220, 10, 84});
    for (size_t i = 0; i < graph->layout->boxes.count; i++) {
        drawing->details.size = 0;

        struct color color = graph->describe(graph->context, i, &drawing->details);
        put_box(drawing, &graph->layout->boxes.items[i], buffer_text(&drawing->details), color);
    }
    fputs("</g>\n", drawing->out);
}

static void put_line(FILE *out, const char *attributes, uint32_t y, const char *text)
{
    fprintf(out, "<text %s x=\"%d\" y=\"%u\">", attributes, MARGIN, y);
    put_markup(out, text);
    fputs("</text>\n", out);
}

/* Returns the baseline after the last. With no stream, it only measures. */
static uint32_t put_paragraph(struct drawing *drawing, FILE *out, const char *attributes,
                              uint32_t y, const char *text)
{
    /* The group tells the script which lines to join, when it wraps them to the window. */
    if (out)
        fputs("<g>", out);
    for (; *text; y += LINE_HEIGHT) {
        const char *line = next_line(&drawing->room, &text, PROSE_COLUMNS);

        if (out)
            put_line(out, attributes, y, line);
    }
    if (out)
        fputs("</g>\n", out);
    return y;
}

static uint32_t put_notes(struct drawing *drawing, FILE *out, uint32_t y)
{
    const struct flame_layout *layout = drawing->graph->layout;
    char left_out[160];

    vec_for_each(notice, &drawing->graph->notices->list) {
        drawing->details.size = 0;
        buffer_printf(&drawing->details, "Warning: %s", notice->text);
        y = put_paragraph(drawing, out, "class=\"warning\"", y, buffer_text(&drawing->details));
    }
    y = put_paragraph(drawing, out, "class=\"note\"", y, drawing->graph->footnote);
    snprintf(left_out, sizeof(left_out),
             "%s narrower than %g%%, not drawn and not searched; --focus brings them out",
             text_amount((double)layout->too_narrow, "frames").text, 100 * layout->smallest_share);
    if (layout->too_narrow)
        y = put_paragraph(drawing, out, "class=\"note\"", y, left_out);
    snprintf(left_out, sizeof(left_out),
             "Warning: %s above the top row, past the limit of a picture's size; --no-inline or "
             "--hide makes stacks shorter",
             text_amount((double)layout->too_high, "frames").text);
    return layout->too_high ? put_paragraph(drawing, out, "class=\"warning\"", y, left_out) : y;
}

static void put_legend(const struct drawing *drawing, uint32_t y)
{
    const struct flame_graph *graph = drawing->graph;
    double x = MARGIN;

    for (size_t i = 0; i < graph->legend_count; i++) {
        fprintf(drawing->out, "<rect x=\"%.0f\" y=\"%u\" width=\"11\" height=\"11\" rx=\"2\"", x,
                y - 10);
        put_fill(drawing->out, graph->legend[i].color);
        fprintf(drawing->out, "/><text class=\"note\" x=\"%.0f\" y=\"%u\">%s</text>\n", x + 16, y,
                graph->legend[i].label);
        x += 34 + (double)strlen(graph->legend[i].label) * PROSE_CHARACTER_WIDTH;
    }
}

static void put_header(struct drawing *drawing, uint32_t top)
{
    fprintf(drawing->out,
            "<g id=\"header\" transform=\"translate(0 %u)\">"
            "<rect class=\"page\" width=\"100%%\" height=\"%d\"/>\n",
            top, HEADER_HEIGHT - 6);
    put_line(drawing->out, "id=\"title\"", 25,
             fit_label(&drawing->room, drawing->graph->title, PROSE_COLUMNS / 2));
    put_line(drawing->out, "id=\"status\"", 45,
             fit_label(&drawing->room, drawing->graph->subtitle, PROSE_COLUMNS));
    fputs("</g>\n", drawing->out);
}

int put_flame_graph(FILE *out, const struct flame_graph *graph)
{
    struct drawing drawing = {.out = out, .graph = graph};

    count_rows(&drawing);

    uint32_t top = (drawing.rows - drawing.still_rows) * ROW_HEIGHT;
    uint32_t legend_y = HEADER_HEIGHT + drawing.rows * ROW_HEIGHT + 22;
    uint32_t notes_y = legend_y + LINE_HEIGHT + 5;
    uint32_t height = put_notes(&drawing, NULL, notes_y) - 4;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 %u %d %u\">\n<style>\n%s</style>\n"
            "<rect class=\"page\" id=\"background\" width=\"100%%\" height=\"%u\"/>\n",
            PAGE_WIDTH, height - top, top, PAGE_WIDTH, height - top, flame_graph_style, height);
    put_boxes(&drawing);
    put_legend(&drawing, legend_y);
    fprintf(out, "<g id=\"notes\" data-top=\"%u\">\n", notes_y - LINE_HEIGHT + 4);
    put_notes(&drawing, out, notes_y);
    fputs("</g>\n", out);
    put_header(&drawing, top);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_graph_script);
    return buffer_finish(&drawing.room) | buffer_finish(&drawing.details);
}
