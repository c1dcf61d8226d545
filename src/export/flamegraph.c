/* A flame graph as one SVG file, whose script adds zoom and search. Its root is at the top, since a
 * few deep stacks would otherwise push the wide frames off the screen. */
#include <inttypes.h>
#include <string.h>

#include "base/display.h"
#include "base/units.h"
#include "export/stack_outputs.h"

#define ROW_PIXELS 18
#define HEAD_PIXELS 62
#define FOOT_PIXELS 12
/* A browser slows down with too many boxes. */
#define NARROWEST_SHARE 1e-4

/* web/src/flamegraph_file.js, which cmake/flamegraph.cmake compiles in. */
extern const unsigned char flamegraph_script[];

static const char style[] =
    "text,div,input,button{font:12px system-ui,sans-serif}\n"
    "#heading{font-size:15px;font-weight:600}\n"
    "#frames svg{cursor:pointer;outline:none}\n"
    "#frames rect{stroke:#fff;stroke-width:.5}\n"
    "#frames svg:hover rect,#frames svg:focus rect{stroke:#000;stroke-width:3}\n"
    "#frames .match rect{fill:#e58cf0}\n"
    ".caller{opacity:.55}\n"
    ".hidden{display:none}\n"
    "#controls{text-align:right;padding:10px 12px}\n";

/* Text, as an element's content. */
static void write_text(FILE *stream, const char *text)
{
    char harmless[4 * STACK_TEXT_MAX];
    display_text(harmless, sizeof harmless, text);
    for (const char *at = harmless, *end = at + strlen(at); at < end;) {
        const char *start = at;
        uint32_t character = display_next(&at, (size_t)(end - at));
        /* XML cannot hold these two at all. */
        if (character == 0xFFFE || character == 0xFFFF)
            fputs("&#xFFFD;", stream);
        else if (character == '<' || character == '>' || character == '&')
            fprintf(stream, "&#%" PRIu32 ";", character);
        else
            fwrite(start, 1, (size_t)(at - start), stream);
    }
}

/* The hue tells the kind of code, and varies with the name so that neighbours differ. */
static void write_colour(FILE *stream, const struct stack_function *function)
{
    static const unsigned first_hues[] = {
        [FRAME_NATIVE] = 10, [FRAME_PYTHON] = 90, [FRAME_KERNEL] = 185};
    unsigned hash = 0;
    for (const char *at = function->name; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    fprintf(stream, "hsl(%u,75%%,%u%%)", first_hues[function->kind] + hash % 40, 64 + hash % 13);
}

static void write_frame(FILE *stream, const struct flame *flame, const struct flame_frame *frame)
{
    const struct stack_function *function = &frame->function;
    const char *origin = *function->file ? function->file : function->module;
    double start = frame->start_ns / flame->total_ns, size = frame->total_ns / flame->total_ns;
    fprintf(stream,
            "<svg x=\"%.4f%%\" y=\"%" PRIu32 "\" width=\"%.4f%%\" height=\"%d\" "
            "data-depth=\"%" PRIu32 "\" data-start=\"%.12f\" data-size=\"%.12f\"><title>",
            100 * start, frame->depth * ROW_PIXELS, 100 * size, ROW_PIXELS, frame->depth, start,
            size);
    write_text(stream, function->name);
    if (*origin) {
        fputs(" in ", stream);
        write_text(stream, origin);
    }
    fprintf(stream,
            ": %.2f%%, %s, %s sample%s</title><rect width=\"100%%\" height=\"100%%\" fill=\"",
            100 * size, format_duration(frame->total_ns).text,
            format_count((double)frame->samples).text, plural((double)frame->samples));
    write_colour(stream, function);
    fputs("\"/><text x=\"4\" y=\"13\">", stream);
    write_text(stream, function->name);
    fputs("</text></svg>\n", stream);
}

static bool is_drawn(const struct flame *flame, const struct flame_frame *frame)
{
    return frame->total_ns >= NARROWEST_SHARE * flame->total_ns;
}

static void write_head(FILE *stream, const char *title, uint32_t height)
{
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%" PRIu32 "\">\n"
            "<title>",
            height);
    write_text(stream, title);
    fprintf(
        stream,
        "</title>\n<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<text id=\"heading\" x=\"1%%\" y=\"26\">",
        style);
    write_text(stream, title);
    fprintf(
        stream,
        "</text>\n<foreignObject width=\"100%%\" height=\"%d\">"
        "<div xmlns=\"http://www.w3.org/1999/xhtml\" id=\"controls\" hidden=\"\">"
        "<span id=\"matched\" role=\"status\"/> "
        "<button id=\"reset\" hidden=\"\">Reset zoom</button> "
        "<input id=\"search\" type=\"search\" aria-label=\"Search\" placeholder=\"Search (/)\"/>"
        "</div></foreignObject>\n",
        HEAD_PIXELS);
}

void flamegraph_write(FILE *stream, const struct flame *flame, const char *title)
{
    uint32_t deepest = 0;
    for (size_t i = 0; i < flame->frames.count; i++) {
        const struct flame_frame *frame = &flame->frames.items[i];
        if (is_drawn(flame, frame) && frame->depth > deepest)
            deepest = frame->depth;
    }
    uint32_t rows_height = (deepest + 1) * ROW_PIXELS;
    write_head(stream, title, HEAD_PIXELS + rows_height + FOOT_PIXELS);

    const struct flame_frame all = {
        .function = {"all", "", "", FRAME_NATIVE},
        .samples = flame->samples,
        .total_ns = flame->total_ns,
    };
    fprintf(stream,
            "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\" height=\"%" PRIu32 "\">\n",
            HEAD_PIXELS, rows_height);
    write_frame(stream, flame, &all);
    for (size_t i = 0; i < flame->frames.count; i++) {
        if (is_drawn(flame, &flame->frames.items[i]))
            write_frame(stream, flame, &flame->frames.items[i]);
    }
    fprintf(stream,
            "</svg>\n<text id=\"details\" x=\"1%%\" y=\"%d\"/>\n"
            "<script><![CDATA[\n%s]]></script>\n</svg>\n",
            HEAD_PIXELS - 10, (const char *)flamegraph_script);
}
