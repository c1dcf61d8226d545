#include "trades/sheet_columns.h"

#include <string.h>

#include "base/ascii.h"

enum {
    PROFIT = 1 << 0,
    GAIN = 1 << 1, /* a vaguer word for it */
    RETURN = 1 << 2,
    PERCENT = 1 << 3,
    FRACTION = 1 << 4,
    NET = 1 << 5,
    GROSS = 1 << 6,
    MONEY = 1 << 7,
    ENTRY = 1 << 8,
    EXIT = 1 << 9,
    TIME = 1 << 10,
    PRICE = 1 << 11,
    SIZE = 1 << 12,
    FEE = 1 << 13,
    SWAP = 1 << 14,
    STRATEGY = 1 << 15,
    SYMBOL = 1 << 16,
    ID = 1 << 17,
    TRADE = 1 << 18,
    KIND = 1 << 19,
    STATUS = 1 << 20,
    SIGNAL = 1 << 21,
    BALANCE = 1 << 22,
    TOTAL = 1 << 23,
    AVERAGE = 1 << 24,
    CURRENCY = 1 << 25,
    IS = 1 << 26,
    LOSS = 1 << 27,
    FILLER = 1 << 28,
    NEVER = 1 << 29, /* of something other than the trade's outcome */
    STRANGE = 1 << 30,
};

/* English, with the commonest German, French, Spanish, Portuguese and Italian. */
static const struct {
    int trait;
    const char *words;
} WORDS[] = {
    {PROFIT, "pnl pl pandl profit profits gewinn guv beneficio lucro profitto bénéfice прибыль"},
    {GAIN, "gain gains result ergebnis resultado résultat resultat ganancia earnings"},
    {LOSS, "loss verlust perte"},
    {RETURN, "return returns ret roi roe rendite rendement retorno rendimiento"},
    {PERCENT, "pct percent percentage perc pcnt prozent"},
    {FRACTION, "ratio fraction frac decimal"},
    {NET, "net netto neto after"},
    {NET | PROFIT, "pnlcomm"},
    {GROSS, "gross brutto brut bruto before"},
    {MONEY, "usd usdt usdc eur gbp jpy chf cad aud inr btc dollar dollars abs cash money"},
    {ENTRY, "entry open opened opening enter entered start buy bought einstieg apertura entrada "
            "eröffnung ouverture"},
    {EXIT, "exit ex close closed closing exited end sell sold ausstieg cierre salida schluss "
           "clôture"},
    {TIME, "time date timestamp dt ts datum zeit uhrzeit fecha hora heure data"},
    {PRICE, "price px rate preis kurs precio prix"},
    {SIZE, "size qty quantity volume lots lot shares contracts units amount menge volumen"},
    {FEE, "fee fees commission commissions comm comms tax taxes costs charges brokerage kommission "
          "gebühr gebühren provision comisión comision frais"},
    {SWAP, "swap swaps rollover financing funding"},
    {STRATEGY, "strategy strat system bot algo algorithm model ea magic setup strategie stratégie "
               "estrategia"},
    {SYMBOL, "symbol symbols ticker instrument pair item market asset security contract símbolo"},
    {ID, "id no nr num number ticket ref"},
    {TRADE, "trade trades position pos deal order"},
    {KIND, "type side direction action effect indicator leg event typ tipo"},
    {STATUS, "status state"},
    {SIGNAL, "signal"},
    {BALANCE, "balance equity kontostand saldo"},
    {TOTAL, "total"},
    {AVERAGE, "avg average"},
    {CURRENCY, "currency ccy"},
    {IS, "is"},
    {FILLER, "and of in at on the per name realized realised rlzd fifo ib utc gmt local ms paid "
             "fill filled trading"},
    {NEVER, "cum cumulative cumul cumulated accumulated running max min maximum minimum unrealized "
            "unrealised floating take target stop factor excursion runup drawdown mae mfe etd bar "
            "bars pips pip points pts ticks duration mtm expected predicted annual annualized log "
            "ytd mtd benchmark holding hold peak multiple risk kumuliert"},
};

static int trait_of(const char *word, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        for (const char *at = WORDS[i].words; *at;) {
            size_t length = strcspn(at, " ");
            if (length == size && memcmp(at, word, size) == 0)
                return WORDS[i].trait;
            at += length + (at[length] == ' ');
        }
    return 0;
}

/* Of words that were run together, as in "entrytime"; 0 if it is not made of known ones. */
static int traits_of_run(const char *run, size_t size)
{
    int traits[41] = {FILLER};
    if (size >= COUNT_OF(traits))
        return 0;
    for (size_t from = 0; from < size; from++)
        for (size_t to = from + 2; traits[from] && to <= size && to - from <= 16; to++) {
            int trait = traits[to] ? 0 : trait_of(run + from, to - from);
            if (trait)
                traits[to] = traits[from] | trait;
        }
    return traits[size];
}

/* With signs spelled out, and with "P & L" or "P/L" made one word. */
static void spell_out(const char *name, char *out)
{
    static const char *const SIGNS[][2] = {
        {"%", " pct "},  {"#", " no "},     {"$", " usd "},      {"€", " eur "},
        {"£", " gbp "},  {" & ", ""},       {" / ", ""},         {"&", ""},
        {"/", ""},       {"\xC2\xA0", " "}, {"run-up", "runup"}, {"pn l", "pnl"},
        {"pn_l", "pnl"}, {"p n l", "pnl"},  {"\xEF\xBB\xBF", ""}};
    while (*name) {
        size_t i = 0;
        while (i < COUNT_OF(SIGNS) && strncmp(name, SIGNS[i][0], strlen(SIGNS[i][0])) != 0)
            i++;
        if (i < COUNT_OF(SIGNS)) {
            memcpy(out, SIGNS[i][1], strlen(SIGNS[i][1]));
            out += strlen(SIGNS[i][1]);
            name += strlen(SIGNS[i][0]);
        } else {
            *out++ = (char)(ascii_is_letter(*name) || (uint8_t)*name >= 0x80 ? *name : ' ');
            name++;
        }
    }
    *out = '\0';
}

static int traits_of(struct sheet_cell name)
{
    char text[5 * sizeof(struct sheet_text)];
    int traits = 0;
    if (name.size > 80)
        return STRANGE;
    struct sheet_text whole = sheet_cell_text(name);
    for (char *at = whole.text; *at; at++)
        *at = ascii_lower(*at);
    spell_out(whole.text, text);
    for (const char *at = text; *(at += strspn(at, " "));) {
        size_t size = strcspn(at, " ");
        int found = traits_of_run(at, size);
        traits |= found ? found : STRANGE;
        at += size;
    }
    return traits & ~FILLER;
}

/* The first rule that fits decides. A word that is neither needed nor allowed rules it out. */
#define OUTCOME (PROFIT | GAIN | LOSS | NET | GROSS | TRADE | TOTAL | EXIT | STRANGE)
static const struct {
    enum column_meaning meaning;
    int needed, allowed, rank;
} RULES[] = {
    {COLUMN_RETURN, PROFIT | PERCENT, OUTCOME | RETURN, 40},
    {COLUMN_RETURN, PROFIT | FRACTION, OUTCOME, 36},
    {COLUMN_RETURN, GAIN | PERCENT, OUTCOME, 36},
    {COLUMN_RETURN, RETURN, OUTCOME | PERCENT | FRACTION | STRATEGY, 38},
    {COLUMN_RETURN, PERCENT, NET | GROSS, 20},
    {COLUMN_PNL, PROFIT, OUTCOME | MONEY | SIZE | CURRENCY | STRATEGY, 40},
    {COLUMN_PNL, PROFIT | NET, OUTCOME | MONEY | FEE, 40},
    {COLUMN_PNL, PROFIT | GROSS, OUTCOME | MONEY | FEE, 40},
    {COLUMN_PNL, GAIN, OUTCOME | MONEY | SIZE, 34},
    {COLUMN_PNL, RETURN | MONEY, OUTCOME, 34},
    {COLUMN_PNL, NET, MONEY, 38},
    {COLUMN_PNL, GROSS, MONEY, 30},
    {COLUMN_FEE, FEE, SWAP | ENTRY | EXIT | MONEY | TOTAL | TRADE | SIZE | STRANGE, 40},
    {COLUMN_SWAP, SWAP, MONEY | TOTAL | SIZE | STRANGE, 40},
    {COLUMN_KIND, ENTRY | EXIT, KIND, 40},
    {COLUMN_IS_OPEN, IS | ENTRY, 0, 40},
    {COLUMN_ENTRY_PRICE, ENTRY | PRICE, AVERAGE | MONEY | TRADE, 40},
    {COLUMN_EXIT_PRICE, EXIT | PRICE, AVERAGE | MONEY | TRADE, 40},
    {COLUMN_PRICE, PRICE, AVERAGE | MONEY | TRADE | STRANGE, 40},
    {COLUMN_ENTRY_TIME, ENTRY | TIME, TRADE | STRANGE, 40},
    {COLUMN_EXIT_TIME, EXIT | TIME, TRADE | STRANGE, 40},
    {COLUMN_TIME, TIME, TRADE | STRANGE, 40},
    /* These may hold a time, a price or a word: the rows tell. */
    {COLUMN_ENTRY_TIME, ENTRY, 0, 10},
    {COLUMN_EXIT_TIME, EXIT, 0, 10},
    {COLUMN_SIZE, SIZE, TRADE | EXIT, 40},
    {COLUMN_STRATEGY, STRATEGY, 0, 40},
    {COLUMN_STRATEGY, STRATEGY, ID | STRANGE, 30},
    {COLUMN_KIND, SYMBOL | TRADE, 0, 40},
    {COLUMN_SYMBOL, SYMBOL, 0, 40},
    {COLUMN_ID, ID | TRADE, 0, 40},
    {COLUMN_ID, TRADE, 0, 30},
    {COLUMN_ID, ID, 0, 20},
    {COLUMN_KIND, KIND, TRADE | ENTRY | EXIT | STRANGE, 40},
    {COLUMN_STATUS, STATUS, TRADE, 40},
    {COLUMN_SIGNAL, SIGNAL, EXIT, 40},
    {COLUMN_BALANCE, BALANCE, MONEY, 40},
    {COLUMN_CURRENCY, CURRENCY, PROFIT, 40},
};

struct sheet_column sheet_column_of_trades(struct sheet_cell name)
{
    int traits = traits_of(name);
    struct sheet_column column = {.name = name,
                                  .meaning = COLUMN_OTHER,
                                  .says_net = traits & NET,
                                  .says_gross = traits & GROSS,
                                  .says_percent = traits & PERCENT,
                                  .says_fraction = traits & FRACTION,
                                  .says_total = traits & TOTAL,
                                  .decimal = '.'};
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        int needed = RULES[i].needed;
        if ((traits & needed) != needed || traits & ~(needed | RULES[i].allowed))
            continue;
        column.meaning = RULES[i].meaning;
        column.rank = RULES[i].rank + 4 * column.says_net - column.says_gross -
                      3 * column.says_total - (traits & STRANGE ? 8 : 0) +
                      (traits & MONEY ? 1 : 0) +
                      (sheet_cell_is(name, "strateg*|symbol|ticker") ? 2 : 0);
        break;
    }
    return column;
}

struct sheet_column sheet_column_of_benchmark(struct sheet_cell name)
{
    static const char *const PRICES[] = {"value|level|nav|index|benchmark|equity",
                                         "price*|last*|kurs|benchmark price|benchmark_price",
                                         "close*|closing*|schluss*",
                                         "adj close|adj. close|adj_close|adjclose|adjusted*"};
    struct sheet_column column = sheet_column_of_trades(name);
    int traits = traits_of(name);
    column.meaning = COLUMN_OTHER;
    column.rank = 10;
    if (traits & TIME || sheet_cell_is(name, "day|month|period")) {
        column.meaning = COLUMN_TIME;
        column.rank += traits & EXIT ? 1 : 0;
        return column;
    }
    if (traits & (RETURN | PERCENT) && (!(traits & NEVER) || sheet_cell_is(name, "benchmark*"))) {
        column.meaning = COLUMN_RETURN;
        return column;
    }
    for (size_t i = 0; i < COUNT_OF(PRICES); i++)
        if (sheet_cell_is(name, PRICES[i])) {
            column.meaning = COLUMN_PRICE;
            column.rank = 10 * (int)i;
        }
    return column;
}
