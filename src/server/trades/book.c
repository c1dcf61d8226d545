/* The file is JSON lines: a heading, then a line for each request. So a request is kept whole or
 * not at all, and only the last line can be torn. */
#include "server/trades/book.h"

#include "base/text.h"
#include "os/journal.h"
#include "os/state.h"
#include "os/thread.h"
#include <stdlib.h>
#include <string.h>

#include "formats/json_reader.h"

#define HEADING "{\"inferspy_trades\":1}"
#define READ_BYTES ((size_t)1 << 16)

struct known_ids {
    struct intern_table keys; /* a strategy, a NUL and an id */
    ARRAY(uint64_t) fingerprints;
};

struct book {
    char path[OS_PATH_BYTES + 16];
    bool is_default;
    struct trade_settings settings;

    struct os_mutex *writing; /* taken first */
    struct os_journal *journal;
    int64_t end;      /* of the last whole line */
    bool lacks_break; /* after that line, as an editor may leave it */
    bool is_behind;   /* memory ran out, so the file has trades that the tracker lacks */
    struct known_ids ids;

    struct os_mutex *viewing; /* the tracker changes under both, so either lets it be read */
    struct tracker tracker;
    struct trade_score score;
    bool has_score;
    struct error notes[BOOK_MAX_NOTES + 1];
    size_t note_count, bad_lines;
};

struct book *book_create(const char *path, const struct trade_settings *settings)
{
    struct book *book = calloc(1, sizeof *book);
    if (!book)
        return NULL;
    char folder[OS_PATH_BYTES];
    os_state_lasting_folder(folder);
    snprintf(book->path, sizeof book->path, "%s%s", path ? path : folder,
             path ? "" : "/trades.jsonl");
    book->is_default = !path;
    book->settings = *settings;
    book->settings.with_curves = true;
    if ((book->writing = os_mutex_create()) && (book->viewing = os_mutex_create()))
        return book;
    book_destroy(book);
    return NULL;
}

static void free_ids(struct known_ids *ids)
{
    intern_free(&ids->keys);
    free(ids->fingerprints.items);
    memset(ids, 0, sizeof *ids);
}

static void forget_score(struct book *book)
{
    if (book->has_score)
        trade_score_free(&book->score);
    book->has_score = false;
}

static void close_file(struct book *book)
{
    os_journal_close(book->journal);
    book->journal = NULL;
    book->end = 0;
    book->lacks_break = book->is_behind = false;
    book->note_count = book->bad_lines = 0;
    free_ids(&book->ids);
    forget_score(book);
    tracker_free(&book->tracker);
}

void book_destroy(struct book *book)
{
    if (!book)
        return;
    close_file(book);
    os_mutex_destroy(book->writing);
    os_mutex_destroy(book->viewing);
    free(book);
}

/* Admitting a posting. */

struct id_key {
    char bytes[2 * TRADE_NAME_BYTES_MAX + 2];
    size_t size;
};

static void make_key(const struct posted_trade *posted, struct id_key *key)
{
    key->size =
        (size_t)snprintf(key->bytes, sizeof key->bytes, "%s%c%s", posted->strategy, 0, posted->id);
}

static const uint64_t *find_id(const struct known_ids *ids, const struct posted_trade *posted)
{
    struct id_key key;
    make_key(posted, &key);
    uint32_t number = intern_find(&ids->keys, key.bytes, key.size);
    return number < ids->fingerprints.count ? &ids->fingerprints.items[number] : NULL;
}

static bool add_id(struct known_ids *ids, const struct posted_trade *posted)
{
    struct id_key key;
    make_key(posted, &key);
    return intern_add(&ids->keys, key.bytes, key.size) != INTERN_NONE &&
           ARRAY_PUSH(ids->fingerprints, posted_trade_fingerprint(posted));
}

/* What a posting would add. */
struct additions {
    struct known_ids ids;
    struct intern_table strategies;
    size_t trades;
};

static enum book_outcome admit_trade(const struct book *book, struct posted_trade *posted,
                                     struct additions *more, struct error *error)
{
    const uint64_t *earlier = NULL;
    if (*posted->id && !(earlier = find_id(&book->ids, posted)))
        earlier = find_id(&more->ids, posted);
    posted->is_duplicate = earlier != NULL;
    if (earlier && *earlier != posted_trade_fingerprint(posted)) {
        error_set(error, "the strategy \"%s\" has a different trade with the id \"%s\"",
                  posted->strategy, posted->id);
        return BOOK_CONFLICT;
    }
    if (earlier)
        return BOOK_DONE;
    const struct tracker *tracker = &book->tracker;
    size_t size = strlen(posted->strategy);
    if ((*posted->id && !add_id(&more->ids, posted)) ||
        (intern_find(&tracker->strategies, posted->strategy, size) == INTERN_NONE &&
         intern_add(&more->strategies, posted->strategy, size) == INTERN_NONE)) {
        error_no_memory(error);
        return BOOK_FAILED;
    }
    if (tracker->trades.count + ++more->trades <= BOOK_MAX_TRADES &&
        tracker->strategies.list.count + more->strategies.list.count <= BOOK_MAX_STRATEGIES)
        return BOOK_DONE;
    error_set(error, "a file holds at most %d trades and %d strategies", BOOK_MAX_TRADES,
              BOOK_MAX_STRATEGIES);
    return BOOK_FULL;
}

static enum book_outcome admit(const struct book *book, struct posting *posting,
                               struct error *error)
{
    struct additions more = {0};
    enum book_outcome outcome = BOOK_DONE;
    for (size_t i = 0; i < posting->trades.count && outcome == BOOK_DONE; i++)
        outcome = admit_trade(book, &posting->trades.items[i], &more, error);
    free_ids(&more.ids);
    intern_free(&more.strategies);
    return outcome;
}

static void remember(struct book *book, const struct posting *posting)
{
    struct tracker *tracker = &book->tracker;
    for (size_t i = 0; i < posting->trades.count && !book->is_behind; i++) {
        const struct posted_trade *posted = &posting->trades.items[i];
        if (posted->is_duplicate)
            continue;
        forget_score(book);
        struct trade trade = posted->trade;
        book->is_behind =
            (*posted->id && !add_id(&book->ids, posted)) ||
            !tracker_strategy(tracker, posted->strategy, strlen(posted->strategy), &trade.strategy,
                              NULL) ||
            !tracker_symbol(tracker, posted->symbol, strlen(posted->symbol), &trade.symbol, NULL) ||
            !tracker_add(tracker, &trade, NULL);
    }
}

/* Reading the file. */

static bool load_line(struct book *book, const char *text, size_t size, struct error *error)
{
    if (strspn(text, " \t\r") == size)
        return true;
    yajl_val line;
    enum json_reading reading = json_read_tree(text, size, JSON_READ_MAX_DEPTH, &line, NULL);
    struct posting posting;
    bool is_read = posting_read_line(&posting, line, error);
    enum book_outcome outcome = is_read ? admit(book, &posting, error) : BOOK_DONE;
    /* A sound line must not pass for a bad or a torn one, which would be written over. */
    book->is_behind |= reading == JSON_NO_MEMORY || posting.lacks_memory || outcome == BOOK_FAILED;
    bool is_sound = is_read && outcome == BOOK_DONE;
    if (is_sound)
        remember(book, &posting);
    posting_free(&posting);
    yajl_tree_free(line);
    return is_sound;
}

/* A bad line stays in the file, where it can be mended. */
static void note_bad_line(struct book *book, size_t number, const char *why)
{
    if (++book->bad_lines < BOOK_MAX_NOTES) {
        error_set(&book->notes[book->note_count++], "Line %zu of %s is left out: %s.", number,
                  book->path, why);
    } else {
        book->note_count = BOOK_MAX_NOTES;
        error_set(&book->notes[BOOK_MAX_NOTES - 1], "In all, %zu lines are left out.",
                  book->bad_lines);
    }
}

/* A torn one is written over by the next request. */
static void load_tail(struct book *book, const char *text, size_t size, size_t number)
{
    struct error cause;
    bool is_sound = load_line(book, text, size, &cause);
    book->lacks_break = is_sound || (size > 2 && memcmp(text + size - 2, "]}", 2) == 0);
    if (book->lacks_break && !is_sound)
        note_bad_line(book, number, cause.text);
    if (book->lacks_break)
        book->end += (int64_t)size;
    else
        error_set(&book->notes[book->note_count++],
                  "Line %zu of %s was cut off before it was acknowledged, and is left out.", number,
                  book->path);
}

/* A power cut during the first write can leave a part of the heading, or zeros in its place. */
static bool begins_as_ours(const char *bytes, size_t size)
{
    bool is_torn = size <= sizeof HEADING;
    for (size_t i = 0; i < size && i < sizeof HEADING; i++) {
        bool is_right = HEADING[i] ? bytes[i] == HEADING[i] : bytes[i] == '\n' || bytes[i] == '\r';
        if (!is_right && !(is_torn && !bytes[i]))
            return false;
    }
    return true;
}

/* Leaves what follows the last line break in `rest`, whose first `searched` bytes have none. */
static void load_whole_lines(struct book *book, struct buffer *rest, size_t searched,
                             size_t *number)
{
    char *text = (char *)rest->bytes;
    size_t used = 0;
    for (char *end; (end = memchr(text + searched, '\n', rest->size - searched)); ++*number) {
        *end = '\0';
        struct error cause;
        if (*number > 1 && !load_line(book, text + used, (size_t)(end - text) - used, &cause))
            note_bad_line(book, *number, cause.text);
        searched = used = (size_t)(end - text) + 1;
    }
    book->end += (int64_t)used;
    rest->size -= used;
    memmove(text, text + used, rest->size);
}

static bool load_through(struct book *book, struct buffer *rest, struct error *error)
{
    for (size_t number = 1;;) {
        uint8_t *room = buffer_reserve(rest, READ_BYTES);
        if (!room || book->is_behind)
            return error_no_memory(error);
        int64_t size = os_journal_read(book->journal, room, READ_BYTES, error);
        if (size <= 0) {
            *room = '\0';
            if (!size && rest->size && number > 1)
                load_tail(book, (const char *)rest->bytes, rest->size, number);
            return !size && (!book->is_behind || error_no_memory(error));
        }
        rest->size += (size_t)size;
        if (number == 1 && !begins_as_ours((const char *)rest->bytes, rest->size))
            return error_set(error, "%s was not written by `inferspy serve`, so it is left alone",
                             book->path);
        load_whole_lines(book, rest, rest->size - (size_t)size, &number);
    }
}

static bool prepare_folder(const struct book *book, bool creates, struct error *error)
{
    char folder[sizeof book->path];
    size_t length = (size_t)(text_file_name(book->path) - book->path);
    if (length < 2)
        return true;
    snprintf(folder, sizeof folder, "%.*s", (int)length - 1, book->path);
    bool is_drive = length == 3 && folder[1] == ':';
    if (creates && !is_drive && !os_state_make_folder(folder, error))
        return false;
    /* The default can be under /tmp, where another user may have come first. */
    return !book->is_default || (!creates && os_state_file_size(book->path) == UNKNOWN) ||
           os_state_is_trusted(folder, error);
}

static enum book_outcome open_file(struct book *book, bool creates, struct error *error)
{
    if (book->is_behind) {
        error_set(error, "memory ran out; a restart reads every trade from %s again", book->path);
        return BOOK_FAILED;
    }
    if (book->journal)
        return BOOK_DONE;
    if (!prepare_folder(book, creates, error))
        return BOOK_FAILED;
    enum os_journal_opening opening = os_journal_open(book->path, creates, &book->journal, error);
    if (opening == JOURNAL_TAKEN) {
        error_set(error, "%s is in use, perhaps by another `inferspy serve`", book->path);
        return BOOK_TAKEN;
    }
    if (opening != JOURNAL_OPEN)
        return opening == JOURNAL_ABSENT ? BOOK_DONE : BOOK_FAILED;
    struct buffer rest = {0};
    os_mutex_lock(book->viewing);
    bool is_loaded = load_through(book, &rest, error);
    if (!is_loaded)
        close_file(book);
    os_mutex_unlock(book->viewing);
    buffer_free(&rest);
    return is_loaded ? BOOK_DONE : BOOK_FAILED;
}

enum book_outcome book_open(struct book *book, struct error *error)
{
    os_mutex_lock(book->writing);
    enum book_outcome outcome = open_file(book, false, error);
    os_mutex_unlock(book->writing);
    return outcome;
}

/* Writing it. */

static bool append(struct book *book, const void *bytes, size_t size, struct error *error)
{
    if (!os_journal_write(book->journal, book->end, bytes, size, error))
        return false;
    book->end += (int64_t)size;
    book->lacks_break = false;
    return true;
}

static bool keep(struct book *book, const struct posting *posting, struct error *error)
{
    bool has_news = false;
    for (size_t i = 0; i < posting->trades.count; i++)
        has_news |= !posting->trades.items[i].is_duplicate;
    struct buffer line = {0};
    if (book->lacks_break)
        buffer_add(&line, "\n", 1);
    /* Duplicates alone still sync the file: a killed server may have written them unsynced. */
    if (has_news)
        posting_write_line(posting, &line);
    bool is_kept = (!line.failed || error_no_memory(error)) &&
                   (book->end || append(book, HEADING "\n", sizeof HEADING, error)) &&
                   append(book, line.bytes, line.size, error);
    buffer_free(&line);
    if (is_kept) {
        os_mutex_lock(book->viewing);
        remember(book, posting);
        os_mutex_unlock(book->viewing);
    }
    return is_kept;
}

enum book_outcome book_post(struct book *book, struct posting *posting, struct error *error)
{
    bool has_trades = posting->trades.count > 0;
    os_mutex_lock(book->writing);
    enum book_outcome outcome = open_file(book, has_trades, error);
    if (outcome == BOOK_DONE)
        outcome = admit(book, posting, error);
    if (outcome == BOOK_DONE && has_trades && !keep(book, posting, error))
        outcome = BOOK_FAILED;
    os_mutex_unlock(book->writing);
    return outcome;
}

void book_begin_view(struct book *book, bool with_score, struct book_view *view)
{
    os_mutex_lock(book->viewing);
    if (with_score && !book->has_score) {
        book->has_score = trade_score_make(&book->score, &book->tracker, &book->settings);
        if (!book->has_score)
            trade_score_free(&book->score);
    }
    *view = (struct book_view){.path = book->path,
                               .tracker = &book->tracker,
                               .score = with_score && book->has_score ? &book->score : NULL,
                               .note_count = book->note_count};
    for (size_t i = 0; i < book->note_count; i++)
        view->notes[i] = book->notes[i].text;
}

void book_end_view(struct book *book)
{
    os_mutex_unlock(book->viewing);
}
