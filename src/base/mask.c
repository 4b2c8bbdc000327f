/*
 * The text is the arguments, each with its NUL. Three passes mark the bytes to hide. Quotes are not
 * parsed from the outside in: a value's own beginning tells where it ends, so a script in JSON in a
 * script needs no more than a plain word does.
 */
#include "base/mask.h"

#include <string.h>

#include "base/mask_rules.h"

#define MASK "***"
#define SHELL_OPERATORS ";&|<>`"

enum {
    /* A longer value is hidden unread, since each name within it would have it read again. */
    MAX_READABLE_VALUE = 512,
    MAX_ROUNDS = 4,
};

typedef struct {
    const char *text, *end;
    gboolean is_argv;
    guint8 *hidden; /* for each byte */

    TextSpan previous;        /* the name or word before this one */
    gboolean has_seen_shell;  /* so that -c is followed by a script */
    gboolean has_seen_ssh;    /* so that any argument may be a script */
    gboolean begins_argument; /* only names and = come before this in an argument, not a script */
    guint32 clients;          /* a bit for each that this command has named */
    gboolean in_client_argument;
    guint quotes_since_client;
    gboolean in_script;
    guint quotes_in_script;
    const char *after_echo; /* or NULL */
} Masker;

static gboolean is_one_of(char c, const char *characters)
{
    return c && strchr(characters, c);
}

static gboolean is_quote(char c)
{
    return c == '"' || c == '\'';
}

static gboolean is_gap(char c)
{
    return !c || g_ascii_isspace(c);
}

static gboolean is_name_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
}

static const char *name_end(const char *at)
{
    while (is_name_character(*at))
        at++;
    return at;
}

/* Also no-break spaces, which come with text that is pasted from a web page. */
static const char *skip_blanks(const char *at)
{
    while (is_one_of(*at, " \t") || g_str_has_prefix(at, "\xc2\xa0"))
        at += *at == '\xc2' ? 2 : 1;
    return at;
}

static char character_before(const Masker *masker, const char *at)
{
    return at > masker->text ? at[-1] : '\0';
}

static void hide(Masker *masker, TextSpan span)
{
    /* With AVX-512, an empty memset on an untouched page takes over 100 ns. */
    if (span_length(span))
        memset(masker->hidden + (span.start - masker->text), TRUE, span_length(span));
}

/* `at` is inside a quote that was opened after `escapes` backslashes. */
static const char *closing_quote(const char *at, char quote, size_t escapes)
{
    for (size_t backslashes = 0; *at; backslashes = *at++ == '\\' ? backslashes + 1 : 0) {
        if (*at == quote && backslashes % (2 * escapes + 2) == escapes)
            return at - escapes;
    }
    return at;
}

static const char *closing_bracket(const char *at)
{
    char open = *at, close = open == '(' ? ')' : open == '[' ? ']' : '}';
    for (size_t depth = 0; *at; at++) {
        depth += *at == open;
        if (*at == close && --depth == 0)
            return at + 1;
    }
    return at;
}

/* Punctuation may be part of a password, so it ends one only where more than that follows. */
static const char *unquoted_end(const char *at)
{
    for (; !is_gap(*at); at++) {
        const char *next = at + 1;
        if (*at == '\\' && *next == ' ') {
            at++;
        } else if (is_one_of(*at, ";&|,")) {
            if (is_gap(*next) || (*next == *at && is_gap(next[1])) || is_quote(*next) ||
                (name_end(next) > next && *name_end(next) == '='))
                break;
        } else if (is_one_of(*at, "\"')}") || (*at == '\\' && is_quote(*next))) {
            next += *at == '\\';
            if (is_gap(*next) || is_one_of(*next, ",;\"')]}"))
                break;
        }
    }
    return at;
}

/* `open_quote` is one that began just before the value's name, or 0. */
static TextSpan value_at(const char *at, char open_quote)
{
    if (g_str_has_prefix(at, MASK) && is_one_of(at[strlen(MASK)], SHELL_OPERATORS))
        return (TextSpan){at, at + strlen(MASK)};
    size_t escapes = strspn(at, "\\");
    if (is_quote(at[escapes]) && at[escapes] != open_quote) {
        const char *start = at + escapes + 1, *end = closing_quote(start, at[escapes], escapes);
        /* The shell joins 'a'b and 'a'\''b'. */
        while (!escapes && *end && g_str_has_prefix(end, "'\\''"))
            end = closing_quote(end + strlen("'\\''"), '\'', 0);
        if (!escapes && *end && g_ascii_isalnum(end[1]))
            return (TextSpan){at, unquoted_end(end + 1)};
        return (TextSpan){start, end};
    }
    if (open_quote) {
        const char *end = strchrnul(at, open_quote);
        return (TextSpan){at, end - (end > at && end[-1] == '\\')};
    }
    if (is_one_of(*at, "[{") || (*at == '(' && is_quote(at[1])))
        return (TextSpan){at, unquoted_end(closing_bracket(at))};
    return (TextSpan){at, unquoted_end(at)};
}

static TextSpan rest_of_argument(const char *at)
{
    return (TextSpan){at, at + strlen(at)};
}

/* $TOKEN, ${TOKEN} and $(cat token) say where a secret is, not what. */
static gboolean is_reference(const Masker *masker, TextSpan value)
{
    if (*value.start != '$' || (masker->is_argv && !*value.end && !masker->has_seen_shell))
        return FALSE;
    const char *name = value.start + 1 + (value.start[1] == '{');
    const char *end = name + strspn(name, G_CSET_A_2_Z "_");
    return value.start[1] == '(' || (end > name && end + (*end == '}') >= value.end);
}

/* Outside a script's quotes, no operator can be part of a word. */
static TextSpan up_to_operator(const Masker *masker, TextSpan value)
{
    if (!masker->in_script || masker->quotes_in_script % 2 ||
        span_length(value) > MAX_READABLE_VALUE || is_quote(character_before(masker, value.start)))
        return value;
    const char *end = value.start;
    while (end < value.end && !is_one_of(*end, SHELL_OPERATORS "\\\"'"))
        end++;
    return end > value.start && is_one_of(*end, SHELL_OPERATORS) ? (TextSpan){value.start, end}
                                                                 : value;
}

/* These return where to go on: after what they hid, or NULL if that was nothing. */
static const char *hide_value(Masker *masker, TextSpan value, NameKind kind)
{
    value = up_to_operator(masker, value);
    if (span_length(value) <= MAX_READABLE_VALUE &&
        (!value_is_secret(value, kind) || is_reference(masker, value)))
        return NULL;
    hide(masker, value);
    return value.end;
}

static gboolean looks_like_option(TextSpan word)
{
    if (*word.start != '-')
        return FALSE;
    const char *end = word.start + strspn(word.start, G_CSET_a_2_z "_-");
    return word.start[1] == '-' || span_length(word) <= 2 || end >= word.end || *end == '=';
}

/* The word after the one that ends at `at`; empty if there is none, or it is an option. */
static TextSpan next_word(const Masker *masker, const char *at)
{
    TextSpan none = {at, at}, word;
    if (!*at && at + 1 < masker->end) {
        word = (TextSpan){at + 1, at + 1 + strlen(at + 1)};
    } else {
        /* In a list, as in ["--token", "abc"]. */
        const char *comma = at + strspn(at, "\\");
        const char *start = is_quote(*comma) && comma[1] == ',' ? comma + 2 : at + is_quote(*at);
        if (start <= at + 1 && !is_one_of(*start, " \t"))
            return none;
        start = skip_blanks(start);
        while (g_str_has_prefix(start, "\\\n"))
            start = skip_blanks(start + 2);
        if (is_one_of(*start, ";&|<>") || g_str_has_prefix(start, "--"))
            return none;
        word = value_at(start, 0);
    }
    return span_length(word) <= MAX_READABLE_VALUE && looks_like_option(word) ? none : word;
}

static gboolean follows_script_flag(const Masker *masker)
{
    TextSpan flag = masker->previous;
    return masker->has_seen_ssh ||
           (masker->has_seen_shell && span_length(flag) >= 2 && span_length(flag) <= 6 &&
            *flag.start == '-' && flag.end[-1] == 'c');
}

/* Where a name begins an argument or a quotation, its value has the rest, spaces and all. */
static TextSpan value_of(const Masker *masker, TextSpan name, const char *at)
{
    char before = character_before(masker, name.start);
    if (masker->begins_argument)
        return rest_of_argument(at);
    return value_at(at, is_quote(before) && at[-1] != before && !is_quote(*name.end) &&
                                *name.end != '\\' && !follows_script_flag(masker)
                            ? before
                            : 0);
}

static const char *hide_password_after_user(Masker *masker, TextSpan value)
{
    const char *divider = value.start;
    while (divider < value.end && !is_one_of(*divider, ":,%"))
        divider++;
    if (divider == value.end)
        return value.end;
    /* Without a password, the user's name is the key. */
    TextSpan secret = divider + 1 < value.end ? (TextSpan){divider + 1, value.end}
                                              : (TextSpan){value.start, divider};
    hide_value(masker, secret, NAME_PASSWORD);
    return value.end;
}

static const char *hide_client_flag(Masker *masker, const Client *client, TextSpan word)
{
    const char *at = word.end + (*word.end == '=');
    if (!span_is_one_of(word, client->words)) {
        if (*word.start != '-')
            return NULL;
        at = word.start + 1 + strspn(word.start + 1, client->switches);
        if (!is_one_of(*at++, client->letters))
            return NULL;
    }
    gboolean is_attached = !is_gap(*at) && !(is_quote(*at) && (is_gap(at[1]) || at[1] == ','));
    if (!is_attached && client->value == FLAG_VALUE_ATTACHED)
        return NULL;
    TextSpan value = is_attached ? value_of(masker, (TextSpan){word.start, word.start}, at)
                                 : next_word(masker, at);
    if (client->runs_another)
        masker->clients &= ~(1U << (client - secret_taking_clients));
    if (client->value == FLAG_VALUE_WITH_USER)
        return span_length(value) ? hide_password_after_user(masker, value) : NULL;
    return hide_value(masker, value, NAME_PASSWORD);
}

static void note_program(Masker *masker, TextSpan word)
{
    masker->has_seen_shell |= span_is_one_of(word, "sh bash dash zsh ksh ash fish su flock");
    masker->has_seen_ssh |= span_is_one_of(word, "ssh") && masker->is_argv;
    for (const Client *client = secret_taking_clients; client->programs; client++) {
        guint32 bit = 1U << (client - secret_taking_clients);
        if (client->runs_another && span_is_one_of(word, "ssh scp sftp rsync"))
            masker->clients &= ~bit;
        if (!span_is_one_of(word, client->programs) || span_is_one_of(masker->previous, "--name"))
            continue;
        masker->clients |= bit;
        masker->in_client_argument = TRUE;
        masker->quotes_since_client = 0;
    }
}

/* As in "Authorization: Bearer abc" and "Cookie: a=1; b=2", which may have lost their quotes. */
static const char *hide_header(Masker *masker, TextSpan name, const char *at, NameKind kind)
{
    TextSpan scheme = {at, name_end(at)};
    if (*scheme.end == ' ' &&
        span_is_one_of(scheme, "bearer basic token digest negotiate ntlm apikey api-key key oauth "
                               "bot splunk ssws aws4-hmac-sha256"))
        at = skip_blanks(scheme.end);
    TextSpan value = value_of(masker, name, at);
    /* The argument may be YAML, where only a value that begins with | or > has more lines. */
    if (masker->begins_argument && !is_one_of(*at, "|>"))
        value.end = at + strcspn(at, "\r\n");
    gboolean is_list = span_is_one_of(name, "cookie authorization");
    while (is_list && is_one_of(*value.end, ";,") && *name_end(skip_blanks(value.end + 1)) == '=')
        value.end = unquoted_end(skip_blanks(value.end + 1));
    return hide_value(masker, value, kind);
}

static const char *hide_after_colon(Masker *masker, TextSpan name, const char *colon, NameKind kind)
{
    const char *at = skip_blanks(colon + 1 + strspn(colon + 1, " \t\r\n"));
    if (colon > name.end)
        return hide_value(masker, value_at(at, 0), kind);
    /* Not auth:8080, an image's tag, or the user in a URL. */
    char before = character_before(masker, name.start);
    gboolean is_header = at > colon + 1 || is_quote(*at) || is_one_of(before, "{,") ||
                         *name.start == '-' || span_is_one_of(masker->previous, "-h --header") ||
                         span_is_one_of(name, "authorization proxy-authorization pass password") ||
                         g_ascii_strncasecmp(name.start, "x-", 2) == 0;
    gboolean is_in_path = before == '/' && !is_gap(character_before(masker, name.start - 1));
    return is_header && !is_in_path ? hide_header(masker, name, at, kind) : NULL;
}

static const char *hide_named_value(Masker *masker, TextSpan name)
{
    char before = character_before(masker, name.start);
    /* A name may be quoted, or an index as in user[password] and env["TOKEN"]. */
    const char *at = name.end + strspn(name.end, "\\");
    at = is_quote(*at) ? at + 1 : name.end;
    at += *at == ']';
    const char *sign = skip_blanks(at);
    gboolean is_encoded = g_ascii_strncasecmp(at, "%3D", 3) == 0;
    gboolean is_option =
        *name.start == '-' && (is_gap(before) || is_quote(before) || before == '=');
    gboolean is_setting = span_is_one_of(masker->previous, "set setenv");
    if (!is_one_of(*sign, "=:") && !is_encoded && !is_option && !is_setting)
        return NULL;

    NameKind kind = is_one_of(before, "?&") && span_is_one_of(name, "sig signature x-amz-signature "
                                                                    "x-goog-signature")
                        ? NAME_SECRET
                        : secret_name_kind(name);
    /* As in {"name": "TOKEN", "value": "abc"}. */
    if (*sign == ':' && span_is_one_of(name, "value"))
        kind = secret_name_kind(masker->previous);
    if (kind == NAME_PLAIN)
        return NULL;
    if (is_encoded)
        return hide_value(masker, value_at(at + 3, 0), kind);
    if (*sign == '=' && sign > at)
        return sign[1] == '=' ? NULL : hide_value(masker, value_at(skip_blanks(sign + 1), 0), kind);
    if (*sign == '=')
        return hide_value(masker, value_of(masker, name, sign + 1), kind);
    if (*sign == ':')
        return hide_after_colon(masker, name, sign, kind);
    return hide_value(masker, next_word(masker, name.end),
                      option_is_switch(name) ? NAME_ABOUT_SECRET : kind);
}

/* Bearer abc, and SQL's PASSWORD 'abc' and IDENTIFIED BY 'abc'. */
static const char *hide_after_keyword(Masker *masker, TextSpan word)
{
    if (!is_gap(*word.end))
        return NULL;
    gboolean is_scheme =
        span_is_one_of(word, "bearer") ||
        (span_is_one_of(word, "basic token") && span_is_one_of(masker->previous, "authorization"));
    gboolean is_sql =
        span_is_one_of(word, "password") ||
        (span_is_one_of(word, "by") && span_is_one_of(masker->previous, "identified"));
    if (is_sql ? !*word.end || !is_quote(word.end[1]) : !is_scheme)
        return NULL;
    return hide_value(masker, next_word(masker, word.end), NAME_PASSWORD);
}

/* As in `echo abc | docker login --password-stdin`. */
static const char *hide_piped_secret(Masker *masker, TextSpan word)
{
    if (span_is_one_of(word, "echo"))
        masker->after_echo =
            g_str_has_prefix(word.end, " -n ") ? word.end + strlen(" -n") : word.end;
    gboolean is_for_sudo = span_is_one_of(masker->previous, "sudo") && span_is_one_of(word, "-s") &&
                           word.start[1] == 'S';
    if (!masker->after_echo ||
        !(is_for_sudo || span_is_one_of(word, "--password-stdin --with-token")))
        return NULL;
    TextSpan echoed = next_word(masker, g_steal_pointer(&masker->after_echo));
    const char *end = hide_value(masker, echoed, NAME_PASSWORD);
    return end && end > word.end ? end : word.end;
}

/* Oracle's tools take USER/PASSWORD@DATABASE, after any options. */
static void hide_oracle_login(Masker *masker, TextSpan word)
{
    if (!span_is_one_of(word, "sqlplus sqlldr expdp impdp rman") || !is_gap(*word.end))
        return;
    for (const char *at = word.end + 1; at < masker->end && at - word.end < MAX_READABLE_VALUE;
         at++) {
        const char *slash = name_end(at);
        if (slash > at && *slash == '/' && (is_gap(at[-1]) || at[-1] == '=')) {
            hide(masker, (TextSpan){slash + 1, slash + 1 + strcspn(slash + 1, "@ \t\n")});
            return;
        }
    }
}

static const char *hide_after_word(Masker *masker, TextSpan word)
{
    hide_oracle_login(masker, word);
    char before = character_before(masker, word.start);
    const char *end = NULL;
    for (guint i = 0; !end && masker->clients >> i && (is_gap(before) || is_quote(before)); i++) {
        if (masker->clients >> i & 1)
            end = hide_client_flag(masker, &secret_taking_clients[i], word);
    }
    end = end ?: hide_piped_secret(masker, word) ?: hide_named_value(masker, word) ?: hide_after_keyword(masker, word);
    if (!end && *word.start != '-' && (is_gap(*word.end) || is_quote(*word.end)))
        note_program(masker, word);
    return end;
}

static void pass_punctuation(Masker *masker, const char *at)
{
    if (!*at) {
        masker->begins_argument = masker->is_argv && !follows_script_flag(masker);
        masker->in_script = !masker->begins_argument && !masker->has_seen_ssh;
        masker->quotes_in_script = 0;
        masker->in_client_argument = FALSE;
        return;
    }
    masker->begins_argument &= *at == '=';
    masker->quotes_since_client += is_quote(*at);
    masker->quotes_in_script += is_quote(*at);
    /* A script's next command, but not the next statement of `mysql -e 'a; b' -pX`. */
    if ((*at == '\n' ? character_before(masker, at) != '\\'
                     : is_one_of(*at, ";&|") && is_gap(at[1])) &&
        masker->has_seen_shell && masker->in_client_argument &&
        masker->quotes_since_client % 2 == 0)
        masker->clients = 0;
}

static void hide_named_values(Masker *masker)
{
    masker->begins_argument = masker->is_argv;
    masker->previous = (TextSpan){masker->text, masker->text};
    for (const char *at = masker->text; at < masker->end;) {
        TextSpan word = {at, name_end(at)};
        if (!span_length(word)) {
            pass_punctuation(masker, at++);
            continue;
        }
        at = hide_after_word(masker, word) ?: word.end;
        guint quotes = 0;
        for (const char *passed = word.end; passed < at; passed++)
            quotes += is_quote(*passed);
        masker->quotes_since_client += quotes;
        masker->quotes_in_script += quotes;
        masker->previous = word;
    }
}

/* `start` is just past "://". Returns how far it has looked. */
static const char *hide_url_password(Masker *masker, const char *start)
{
    const char *colon = NULL, *sign = NULL, *at = start;
    for (; !is_gap(*at) && !g_str_has_prefix(at, "://"); at++) {
        /* A password may hold a raw / or #, but a port is all digits. */
        if (is_one_of(*at, "/?#\",") &&
            (sign || !colon || *start == '[' || colon + 1 + strspn(colon + 1, G_CSET_DIGITS) == at))
            break;
        if (*at == ':' && !colon)
            colon = at;
        if (*at == '@')
            sign = at;
    }
    if (sign && colon && colon < sign)
        hide(masker, (TextSpan){colon + 1, sign});
    TextSpan user = {start, colon && colon < sign ? colon : sign};
    if (sign && value_looks_random(user))
        hide(masker, user);
    return at;
}

/* USER:PASSWORD@HOST with no scheme, as Go's database drivers take it. `start` is past the colon.
 */
static const char *hide_bare_password(Masker *masker, const char *start)
{
    const char *at = start, *sign = NULL;
    for (; !is_gap(*at) && !is_one_of(*at, ":/\"',"); at++)
        sign = *at == '@' ? at : sign;
    if (sign && !g_str_has_prefix(sign, "@sha256") && !g_str_has_prefix(sign, "@latest"))
        hide(masker, (TextSpan){start, sign});
    return at;
}

static void hide_url_passwords(Masker *masker)
{
    for (const char *at = masker->text; (at = memchr(at, ':', masker->end - at));) {
        if (g_str_has_prefix(at, "://"))
            at = hide_url_password(masker, at + strlen("://"));
        else if (is_name_character(character_before(masker, at)))
            at = hide_bare_password(masker, at + 1);
        else
            at++;
    }
}

static void hide_known_tokens(Masker *masker)
{
    for (const char *at = masker->text; at < masker->end;) {
        TextSpan token =
            g_ascii_isalnum(character_before(masker, at)) ? (TextSpan){at, at} : known_token_at(at);
        hide(masker, token);
        at = MAX(token.end, at + 1);
    }
}

/* A build opens paths by the thousand, and in most nothing could set a value off from a name. */
static gboolean is_plain_path(const GString *text)
{
    const char *at = text->str;
    while (is_name_character(*at) || *at == '/' || *at == '+')
        at++;
    return at + 1 == text->str + text->len;
}

static GString *mask_once(const GString *text, gboolean is_argv)
{
    g_autofree guint8 *hidden = g_malloc0(text->len);
    Masker masker = {text->str, text->str + text->len, is_argv, hidden};
    if (!is_plain_path(text))
        hide_named_values(&masker);
    hide_url_passwords(&masker);
    hide_known_tokens(&masker);
    GString *masked = g_string_sized_new(text->len);
    for (size_t i = 0; i < text->len; i++) {
        if (!hidden[i])
            g_string_append_c(masked, text->str[i]);
        else if (i == 0 || !hidden[i - 1])
            g_string_append(masked, MASK);
    }
    return masked;
}

/* Hiding a quote can change how the rest reads, so this goes on until nothing changes. */
static GStrv mask_words(const char *const *words, gboolean is_argv)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint count = 0;
    for (; words[count]; count++)
        g_string_append_len(text, words[count], (gssize)strlen(words[count]) + 1);
    gboolean is_settled = count == 0;
    for (int round = 0; !is_settled && round < MAX_ROUNDS; round++) {
        g_autoptr(GString) before = text;
        text = mask_once(before, is_argv);
        is_settled = g_string_equal(text, before);
    }
    GStrv masked = g_new0(char *, count + 1);
    const char *word = text->str;
    for (guint i = 0; i < count; i++, word += strlen(word) + 1)
        masked[i] = g_strdup(is_settled ? word : MASK);
    return masked;
}

GStrv mask_arguments(const char *const *argv)
{
    return mask_words(argv, TRUE);
}

char *mask_text(const char *text)
{
    g_autofree GStrv masked = mask_words((const char *[]){text, NULL}, FALSE);
    return masked[0];
}
