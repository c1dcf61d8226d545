#include "export/checks.h"

#include <stdlib.h>

#include "base/json.h"
#include "export/page.h"
#include "os/machine.h"

#define VERDICT_COLUMNS 5
#define WHAT_COLUMNS 25

struct checks {
    struct json *json; /* NULL for text */
    struct page page;
};

static void begin_json(struct json *json, const struct os_machine *machine)
{
    json_begin_object(json, NULL);
    json_integer(json, "schema", 1);
    json_text(json, "version", INFERSPY_VERSION);
    json_text(json, "os", machine->os);
    json_text(json, "os_release", machine->release);
    json_text(json, "architecture", machine->architecture);
    json_integer(json, "cpu_count", machine->cpu_count);
    json_begin_array(json, "checks");
}

struct checks *checks_begin(FILE *stream, bool as_json)
{
    struct checks *checks = calloc(1, sizeof *checks);
    if (!checks || (as_json && !(checks->json = json_create(stream, true)))) {
        free(checks);
        return NULL;
    }
    struct os_machine machine;
    os_machine_describe(&machine);
    if (checks->json) {
        begin_json(checks->json, &machine);
        return checks;
    }
    struct text_style style = text_style_of(stream);
    checks->page =
        (struct page){.stream = stream, .columns = style.columns, .colour = style.colour};
    page_wrap(&checks->page, TONE_STRONG, "inferspy %s on %s %s, %s, %d CPU%s", INFERSPY_VERSION,
              machine.os, machine.release, machine.architecture, machine.cpu_count,
              machine.cpu_count == 1 ? "" : "s");
    page_end_line(&checks->page);
    return checks;
}

void checks_add(struct checks *checks, const char *what, bool works, const char *detail,
                const char *fix)
{
    if (checks->json) {
        json_begin_object(checks->json, NULL);
        json_text(checks->json, "what", what);
        json_bool(checks->json, "works", works);
        json_text(checks->json, "detail", detail);
        json_text(checks->json, "fix", fix);
        json_end_object(checks->json);
        return;
    }
    struct page *page = &checks->page;
    page_left(page, works ? TONE_TREND : TONE_WARNING, VERDICT_COLUMNS, works ? "yes" : "no");
    page_left(page, TONE_STRONG, WHAT_COLUMNS - 1, what);
    page_skip_to(page, VERDICT_COLUMNS + WHAT_COLUMNS);
    page_wrap(page, TONE_PLAIN, "%s", detail);
    if (fix && *fix) {
        page_skip_to(page, VERDICT_COLUMNS + WHAT_COLUMNS);
        page_wrap(page, TONE_WARNING, "Fix: %s", fix);
    }
}

void checks_end(struct checks *checks)
{
    if (checks->json) {
        json_end_array(checks->json);
        json_end_object(checks->json);
        json_end_line(checks->json);
        json_destroy(checks->json);
    }
    free(checks);
}
