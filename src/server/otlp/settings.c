#include "server/otlp/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/machine.h"

#define LONGEST_VALUE 16384
#define DAY_MS 86400000
#define DEFAULT_SLOW_MS 100
#define HEADER_NAME_MARKS "!#$%&'*+-.^_`|~"

static const struct {
    const char *word, *path, *interval_variable;
    double interval_ms;
} signals[OTLP_SIGNALS] = {
    [OTLP_METRICS] = {"METRICS", "/v1/metrics", "OTEL_METRIC_EXPORT_INTERVAL", 60000},
    [OTLP_TRACES] = {"TRACES", "/v1/traces", "OTEL_BSP_SCHEDULE_DELAY", 5000},
};

struct settings_reader {
    struct otlp_settings *settings;
    const struct config *file;
    const struct config_otlp *config;
    otlp_say *say;
    struct error *error;
    bool has_failed;
    char variable[80]; /* the one that was read last */
    const void *field; /* of the file, if that is a key */
    char warned[4][80];
    size_t warnings;
};

static bool refuse(struct settings_reader *reader, const char *why)
{
    if (reader->has_failed)
        return false;
    reader->has_failed = true;
    error_set(reader->error, "%s: %s", reader->variable, why);
    return reader->field && config_blame(reader->file, reader->field, reader->error);
}

/* Both signals read the same variables, and one warning is enough. */
static void pass_over(struct settings_reader *reader, const char *why)
{
    for (size_t i = 0; i < COUNT_OF(reader->warned); i++)
        if (strcmp(reader->warned[i], reader->variable) == 0)
            return;
    memcpy(reader->warned[reader->warnings++ % COUNT_OF(reader->warned)], reader->variable,
           sizeof reader->variable);
    reader->say("%s is ignored: %s.", reader->variable, why);
}

static char *allocate_text(struct settings_reader *reader, size_t capacity)
{
    char *text = malloc(capacity);
    if (text && ARRAY_PUSH(reader->settings->texts, text))
        return text;
    free(text);
    refuse(reader, "out of memory");
    return NULL;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t\r\n", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* A copy that lasts as long as the settings. NULL if it is unset or empty, which mean the same. */
static char *variable(struct settings_reader *reader, const char *name)
{
    text_copy(reader->variable, sizeof reader->variable, name);
    reader->field = NULL;
    const char *value = os_environment_get(name);
    size_t size = value ? strlen(value) + 1 : 0;
    if (size > LONGEST_VALUE)
        refuse(reader, "it is longer than 16 KB");
    char *copy = size && size <= LONGEST_VALUE ? allocate_text(reader, size) : NULL;
    if (copy)
        copy = trim(memcpy(copy, value, size));
    return copy && *copy ? copy : NULL;
}

static char *own_variable(struct settings_reader *reader, enum otlp_signal signal, const char *key)
{
    char name[sizeof reader->variable];
    snprintf(name, sizeof name, "OTEL_EXPORTER_OTLP_%s_%s", signals[signal].word, key);
    return variable(reader, name);
}

/* The signal's own variable, or else that of both. */
static char *exporter_variable(struct settings_reader *reader, enum otlp_signal signal,
                               const char *key)
{
    char name[sizeof reader->variable], *value = own_variable(reader, signal, key);
    snprintf(name, sizeof name, "OTEL_EXPORTER_OTLP_%s", key);
    return value ? value : variable(reader, name);
}

static const char *lower_case(char *text)
{
    for (char *at = text; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text ? text : "";
}

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static double number(struct settings_reader *reader, const char *text, double least, double most,
                     double fallback)
{
    if (!text)
        return fallback;
    char *end, why[80];
    double value = strtod(text, &end);
    if (!*end && value >= least && value <= most)
        return value;
    snprintf(why, sizeof why, "it is not a number from %.0f to %.0f", least, most);
    pass_over(reader, why);
    return fallback;
}

static bool percent_decode(char *text)
{
    char *out = text;
    for (; *text; text++) {
        if (*text != '%') {
            *out++ = *text;
            continue;
        }
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return false;
        char byte = (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
        if (!byte)
            return false;
        *out++ = byte;
        text += 2;
    }
    *out = '\0';
    return true;
}

/* Replaces any pair of that name. False if there is no room. */
static bool otlp_pairs_set(struct otlp_pairs *pairs, const char *name, const char *value)
{
    size_t at = 0;
    while (at < pairs->count && !is(pairs->items[at].name, name))
        at++;
    if (at == OTLP_MAX_PAIRS)
        return false;
    pairs->count += at == pairs->count;
    pairs->items[at] = (struct config_pair){name, value};
    return true;
}

/* Reads "a=1,b=2" in place. No message repeats a value, which may be a secret. */
static bool read_pairs(struct settings_reader *reader, char *text, struct otlp_pairs *pairs)
{
    for (char *next; text; text = next) {
        if ((next = strchr(text, ',')))
            *next++ = '\0';
        if (!*trim(text))
            continue;
        char *value = strchr(text, '=');
        if (value)
            *value++ = '\0';
        char *name = trim(text);
        if (!value || !*name)
            return refuse(reader, "write it as name=value,name=value, with %2C for a comma");
        value = trim(value);
        if (!percent_decode(name) || !percent_decode(value))
            return refuse(reader, "a % must start a code such as %20; write %25 for itself");
        if (!otlp_pairs_set(pairs, name, value))
            return refuse(reader, "it holds more than 64 pairs");
    }
    return true;
}

static const char *header_fault(const char *name, const char *value)
{
    static const char *const ours[] = {"content-type", "content-length", "content-encoding",
                                       "transfer-encoding"};
    if (!*name)
        return "a header has no name";
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(HEADER_NAME_MARKS, *at))
            return "a header's name holds a character that HTTP does not allow there";
    for (const unsigned char *at = (const unsigned char *)value; *at; at++)
        if (*at < ' ' || *at > '~')
            return "a header's value holds a line break, or more than printable ASCII";
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (is(name, ours[i]))
            return "inferspy sets the headers that describe the body; leave them out";
    return *value ? NULL : "a header has no value";
}

/* One that is given again replaces the first. */
static bool add_header(struct settings_reader *reader, struct otlp_destination *to,
                       struct config_pair header)
{
    size_t length = strlen(header.name), capacity = length + strlen(header.value) + sizeof ": ";
    char *line = allocate_text(reader, capacity);
    if (!line)
        return false;
    memcpy(line, header.name, length + 1);
    const char *fault = header_fault(lower_case(line), header.value);
    if (fault)
        return refuse(reader, fault);
    snprintf(line + length, capacity - length, ": %s", header.value);
    size_t at = 0;
    while (at < to->header_count && strncmp(to->headers[at], line, length + 1) != 0)
        at++;
    if (at == COUNT_OF(to->headers))
        return refuse(reader, "there are more than 64 headers");
    to->header_count += at == to->header_count;
    to->headers[at] = line;
    return true;
}

static void name_key(struct settings_reader *reader, const char *key, const void *field)
{
    reader->field = field;
    snprintf(reader->variable, sizeof reader->variable, "exporters.otlp.%s", key);
}

static void read_headers(struct settings_reader *reader, enum otlp_signal signal)
{
    struct otlp_destination *to = &reader->settings->to[signal];
    struct otlp_pairs pairs = {0};
    read_pairs(reader, exporter_variable(reader, signal, "HEADERS"), &pairs);
    for (size_t i = 0; i < pairs.count; i++)
        add_header(reader, to, pairs.items[i]);
    name_key(reader, "headers", &reader->config->headers);
    for (size_t i = 0; i < reader->config->headers.count; i++)
        add_header(reader, to, reader->config->headers.items[i]);
}

/* A base may be given with a signal's path already on it. */
static void append_path(struct endpoint *endpoint, enum otlp_signal signal)
{
    char *path = endpoint->url + endpoint->path_at;
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        size_t cut = strlen(signals[i].path);
        if (length >= cut && memcmp(path + length - cut, signals[i].path, cut) == 0)
            length -= cut;
    }
    text_copy(path + length, sizeof endpoint->url - endpoint->path_at - length,
              signals[signal].path);
}

/* False if there is none. */
static bool read_endpoint(struct settings_reader *reader, enum otlp_signal signal)
{
    struct endpoint *endpoint = &reader->settings->to[signal].endpoint;
    const char *text = reader->config->endpoint;
    name_key(reader, "endpoint", &reader->config->endpoint);
    bool is_exact = !text && (text = own_variable(reader, signal, "ENDPOINT"));
    if (!text && !(text = variable(reader, "OTEL_EXPORTER_OTLP_ENDPOINT")))
        return false;
    /* To guess the scheme would be to send the headers in the clear. */
    if (!strstr(text, "://"))
        return refuse(reader, "it must start with http:// or https://");
    struct error cause;
    if (!endpoint_parse_exact(text, endpoint, &cause))
        return refuse(reader, cause.text);
    if (!is_exact)
        append_path(endpoint, signal);
    else if (!endpoint->url[endpoint->path_at])
        endpoint->url[endpoint->path_at] = '/';
    return true;
}

static const char *read_tls_file(struct settings_reader *reader, enum otlp_signal signal,
                                 const char *key)
{
    const char *path = exporter_variable(reader, signal, key);
    if (!path)
        return NULL;
#ifdef _WIN32
    refuse(reader, "on Windows, certificates come from the system's store, not from files");
#else
    FILE *file = fopen(path, "rbe");
    if (file)
        fclose(file);
    else
        refuse(reader, "its file cannot be read");
#endif
    return path;
}

static void read_encoding(struct settings_reader *reader, enum otlp_signal signal)
{
    const char *word = lower_case(exporter_variable(reader, signal, "PROTOCOL"));
    if (is(word, "grpc"))
        refuse(reader, "inferspy does not speak gRPC; set it to http/protobuf, and name the "
                       "receiver's HTTP port, which is usually 4318");
    else if (*word && !is(word, "http/protobuf"))
        pass_over(reader, "inferspy sends http/protobuf");
    word = lower_case(exporter_variable(reader, signal, "COMPRESSION"));
    if (*word && !is(word, "none"))
        pass_over(reader, "inferspy does not compress what it sends");
}

static void read_destination(struct settings_reader *reader, enum otlp_signal signal)
{
    struct otlp_destination *to = &reader->settings->to[signal];
    char name[sizeof reader->variable];
    snprintf(name, sizeof name, "OTEL_%s_EXPORTER", signals[signal].word);
    const char *exporters = lower_case(variable(reader, name));
    to->is_on = (!*exporters || strstr(exporters, "otlp")) && read_endpoint(reader, signal);
    if (!to->is_on)
        return;
    read_encoding(reader, signal);
    read_headers(reader, signal);
    if (to->endpoint.is_secure) {
        to->tls.authority = read_tls_file(reader, signal, "CERTIFICATE");
        to->tls.certificate = read_tls_file(reader, signal, "CLIENT_CERTIFICATE");
        to->tls.key = read_tls_file(reader, signal, "CLIENT_KEY");
    }
    double ms = number(reader, exporter_variable(reader, signal, "TIMEOUT"), 1, DAY_MS, 10000);
    to->timeout_ns = (int64_t)(ms * NS_PER_MS);
    ms = signal == OTLP_METRICS ? reader->config->interval_seconds * 1000 : 0;
    if (ms <= 0)
        ms = number(reader, variable(reader, signals[signal].interval_variable), 10, DAY_MS,
                    signals[signal].interval_ms);
    to->interval_ns = (int64_t)(ms * NS_PER_MS);
}

static void read_resource(struct settings_reader *reader)
{
    struct otlp_pairs *resource = &reader->settings->resource;
    read_pairs(reader, variable(reader, "OTEL_RESOURCE_ATTRIBUTES"), resource);
    const char *service = variable(reader, "OTEL_SERVICE_NAME");
    if (service && !otlp_pairs_set(resource, "service.name", service))
        refuse(reader, "there are more than 64 resource attributes");
}

static void read_temporality(struct settings_reader *reader)
{
    const char *word = lower_case(own_variable(reader, OTLP_METRICS, "TEMPORALITY_PREFERENCE"));
    reader->settings->is_delta = is(word, "delta") || is(word, "lowmemory");
    if (*word && !reader->settings->is_delta && !is(word, "cumulative"))
        pass_over(reader, "it is not cumulative, delta or lowmemory");
}

static double read_span_share(struct settings_reader *reader)
{
    const char *word = lower_case(variable(reader, "OTEL_TRACES_SAMPLER"));
    /* No span of ours has a parent. */
    if (text_starts_with(word, "parentbased_"))
        word += strlen("parentbased_");
    if (is(word, "traceidratio"))
        return number(reader, variable(reader, "OTEL_TRACES_SAMPLER_ARG"), 0, 1, 1);
    if (*word && !is(word, "always_on") && !is(word, "always_off"))
        pass_over(reader, "it is not always_on, always_off or traceidratio");
    return !is(word, "always_off");
}

static void read_span_settings(struct settings_reader *reader)
{
    struct otlp_settings *settings = reader->settings;
    double slow_ms = reader->config->slow_inference_ms;
    settings->slow_ns = (int64_t)((slow_ms < 0 ? DEFAULT_SLOW_MS : slow_ms) * NS_PER_MS);
    settings->span_share = read_span_share(reader);
    double queue = number(reader, variable(reader, "OTEL_BSP_MAX_QUEUE_SIZE"), 1, 65536, 2048);
    double batch =
        number(reader, variable(reader, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), 1, 65536, 512);
    settings->max_queued_spans = (size_t)queue;
    settings->max_batch_spans = (size_t)(batch < queue ? batch : queue);
}

bool otlp_settings_read(struct otlp_settings *settings, const struct config *config, otlp_say *say,
                        struct error *error)
{
    *settings = (struct otlp_settings){0};
    struct settings_reader reader = {.settings = settings,
                                     .file = config,
                                     .config = &config->exporters.otlp,
                                     .say = say,
                                     .error = error};
    if (is(lower_case(variable(&reader, "OTEL_SDK_DISABLED")), "true"))
        return true;
    for (enum otlp_signal signal = 0; signal < OTLP_SIGNALS; signal++)
        read_destination(&reader, signal);
    if (settings->to[OTLP_METRICS].is_on)
        read_temporality(&reader);
    if (settings->to[OTLP_TRACES].is_on)
        read_span_settings(&reader);
    if (settings->to[OTLP_METRICS].is_on || settings->to[OTLP_TRACES].is_on)
        read_resource(&reader);
    return !reader.has_failed;
}

void otlp_settings_free(struct otlp_settings *settings)
{
    for (size_t i = 0; i < settings->texts.count; i++)
        free(settings->texts.items[i]);
    free(settings->texts.items);
    *settings = (struct otlp_settings){0};
}
