#include "base/mask_rules.h"

#include <string.h>

enum {
    MAX_NAME_LENGTH = 128, /* of a longer one, the end counts */
    RANDOM_RUN = 16,
    RANDOM_HEX_DIGITS = 32,
};

/* Whether a word of `list` ends `span`, or with `whole` is all of it. */
static gboolean matches(TextSpan span, const char *list, gboolean whole)
{
    for (const char *end; *list; list = end + (*end == ' ')) {
        end = strchrnul(list, ' ');
        size_t length = end - list;
        if ((whole ? length == span_length(span) : length <= span_length(span)) &&
            g_ascii_strncasecmp(span.end - length, list, length) == 0)
            return TRUE;
    }
    return FALSE;
}

gboolean span_is_one_of(TextSpan span, const char *list)
{
    return matches(span, list, TRUE);
}

static gboolean ends_with_one_of(TextSpan span, const char *list)
{
    return matches(span, list, FALSE);
}

static gboolean begins_camel_word(const char *at, const char *end)
{
    return g_ascii_isupper(*at) &&
           (g_ascii_islower(at[-1]) || (at + 1 < end && g_ascii_islower(at[1])));
}

/* Takes the next run of letters off `rest`. It is empty at the end. */
static TextSpan take_word(TextSpan *rest, gboolean splits_camel_case)
{
    const char *start = rest->start;
    while (start < rest->end && !g_ascii_isalpha(*start))
        start++;
    const char *end = start;
    while (end < rest->end && g_ascii_isalpha(*end) &&
           !(splits_camel_case && end > start && begins_camel_word(end, rest->end)))
        end++;
    rest->start = end;
    return (TextSpan){start, end};
}

static gboolean contains(TextSpan word, const char *list)
{
    while (span_length(word) && !ends_with_one_of(word, list))
        word.end--;
    return span_length(word) > 0;
}

static NameKind kind_of_word(TextSpan word, TextSpan before)
{
    static const char models_tokens[] =
        "max min num n per bos eos pad unk sep cls mask stop special image new";
    static const char records_keys[] = "max min num n per sort cache primary foreign partition "
                                       "group text label column row hot public pub";
    static const char *const fillers[] = {"value", "string", "str", "data", "code", "id"};
    for (size_t i = 0; i < G_N_ELEMENTS(fillers) && !ends_with_one_of(word, "passcode"); i++) {
        if (ends_with_one_of(word, fillers[i]))
            word.end -= strlen(fillers[i]);
    }
    if (contains(word, "password passwd passphrase passcode secret") ||
        (span_is_one_of(word, "word phrase") && ends_with_one_of(before, "pass")))
        return NAME_PASSWORD;
    if (ends_with_one_of(word, "monkey hotkey turkey donkey hockey whiskey valkey pubkey bypass "
                               "compass lowpass highpass bandpass rpass oldpwd"))
        return NAME_PLAIN;
    if (ends_with_one_of(word, "token tokens"))
        return span_is_one_of(before, models_tokens)  ? NAME_ABOUT_SECRET
               : g_ascii_tolower(word.end[-1]) == 's' ? NAME_MAY_COUNT
                                                      : NAME_SECRET;
    if (ends_with_one_of(word, "key keys"))
        return span_is_one_of(before, records_keys)   ? NAME_ABOUT_SECRET
               : g_ascii_tolower(word.end[-1]) == 's' ? NAME_MAY_COUNT
                                                      : NAME_SECRET;
    if (ends_with_one_of(word, "auth authorization authentication pass pwd creds cookie bearer") ||
        contains(word, "credential apikey accesskey authtoken accesstoken") ||
        span_is_one_of(word, "pw pat psk jwt cred passin passout"))
        return NAME_SECRET;
    return NAME_PLAIN;
}

static NameKind kind_of_words(TextSpan name, gboolean splits_camel_case)
{
    static const char attributes[] =
        "file files filename path dir directory folder sock socket name type method mode size len "
        "length count limit bits url uri endpoint host port server user username stdin fd env "
        "timeout ttl format algorithm provider plugin backend helper store column field checking "
        "mask dim";
    NameKind kind = NAME_PLAIN, last_kind = NAME_PLAIN;
    TextSpan last = {name.start, name.start};
    for (TextSpan word; word = take_word(&name, splits_camel_case), span_length(word);) {
        last_kind = kind_of_word(word, last);
        kind = MAX(kind, last_kind);
        last = word;
    }
    if (kind == NAME_PLAIN || last_kind >= NAME_SECRET)
        return kind;
    if (span_is_one_of(last, attributes))
        return NAME_ABOUT_SECRET;
    return kind == NAME_SECRET ? NAME_MAY_COUNT : kind;
}

NameKind secret_name_kind(TextSpan name)
{
    name.start = name.end - MIN(span_length(name), MAX_NAME_LENGTH);
    /* Capitals may divide words, as in tokenValue, or mean nothing, as in PassWord. */
    return kind_of_words(name, TRUE) ?: kind_of_words(name, FALSE);
}

gboolean option_is_switch(TextSpan name)
{
    return span_is_one_of(take_word(&name, TRUE),
                          "no noauth use ask askpass prompt enable disable skip with without allow "
                          "show print anyauth");
}

gboolean value_looks_random(TextSpan value)
{
    size_t run = 0, hex_digits = 0;
    gboolean has_digit = FALSE, has_letter = FALSE;
    for (const char *at = value.start; at < value.end; at++) {
        gboolean goes_on = g_ascii_isalnum(*at);
        run = goes_on ? run + 1 : 0;
        has_digit = goes_on && (has_digit || g_ascii_isdigit(*at));
        has_letter = goes_on && (has_letter || g_ascii_isalpha(*at));
        hex_digits = g_ascii_isxdigit(*at) ? hex_digits + 1 : *at == '-' ? hex_digits : 0;
        if ((run >= RANDOM_RUN && has_digit && has_letter) || hex_digits >= RANDOM_HEX_DIGITS)
            return TRUE;
    }
    return FALSE;
}

static gboolean consists_of(TextSpan span, const char *characters)
{
    while (span.start < span.end && strchr(characters, *span.start))
        span.start++;
    return span.start == span.end;
}

static gboolean has_prefix(TextSpan span, const char *prefix)
{
    return span_length(span) >= strlen(prefix) && memcmp(span.start, prefix, strlen(prefix)) == 0;
}

static gboolean is_file_name(TextSpan value, NameKind kind)
{
    if (!consists_of(value, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/._-~"))
        return FALSE;
    if (has_prefix(value, "./") || has_prefix(value, "../") || has_prefix(value, "~/") ||
        ends_with_one_of(value, ".pem .key .crt .pub .p12 .pfx .jks .gpg .json .yaml .yml .toml "
                                ".ini .conf .cfg .env .txt .csv .jsonl .bin .py .sh .der .cer .asc "
                                ".keytab .xml .db .dat .pkl .pt id_rsa id_ecdsa id_ed25519"))
        return TRUE;
    /* One in 64 keys in base 64 begins with a slash too. */
    size_t capitals = 0;
    for (const char *at = value.start; at < value.end; at++)
        capitals += g_ascii_isupper(*at);
    if (!memchr(value.start + 1, '/', span_length(value) - 1))
        return FALSE;
    return *value.start == '/' ? capitals * 6 < span_length(value)
                               : kind < NAME_PASSWORD && !capitals && !value_looks_random(value);
}

gboolean value_is_secret(TextSpan value, NameKind kind)
{
    if (!span_length(value) || span_is_one_of(value, "true false yes no on off none null -") ||
        is_file_name(value, kind))
        return FALSE;
    if (kind == NAME_ABOUT_SECRET)
        return value_looks_random(value);
    /* As in `ffmpeg -pass 1` and `sort --key 2,2n`. */
    size_t longest_number = kind == NAME_MAY_COUNT ? 12 : kind == NAME_SECRET ? 2 : 0;
    if (kind == NAME_SECRET && span_length(value) <= 5 && value.start[1] == ',')
        return !g_ascii_isdigit(*value.start);
    return span_length(value) > longest_number || !g_ascii_isdigit(*value.start) ||
           !consists_of(value, G_CSET_DIGITS ".e-_kKMB");
}

static gboolean is_token_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '-';
}

static TextSpan private_key_at(const char *text)
{
    const char *label = text + strlen("-----BEGIN ");
    const char *start = label + strspn(label, G_CSET_A_2_Z " ");
    if (!g_strstr_len(label, start - label, "PRIVATE") || !g_str_has_prefix(start, "-----"))
        return (TextSpan){text, text};
    start += strlen("-----");
    const char *end = start;
    while (*end && !g_str_has_prefix(end, "-----END"))
        end++;
    return (TextSpan){start, end};
}

TextSpan known_token_at(const char *text)
{
    enum {
        MIN_BODY = 10,
        LOOK_AHEAD = 64,
    };
    static const struct {
        const char *prefix;
        const char *also; /* characters of the body, besides those of any token */
        guint8 run;       /* of letters and digits that it needs, where names begin the same way */
        gboolean keeps_prefix;
    } shapes[] = {
        /* clang-format off */
        {"ghp_"}, {"gho_"}, {"ghu_"}, {"ghs_"}, {"ghr_"}, {"github_pat_"}, {"glpat-", "."},
        {"glrt-", "."}, {"xoxb-"}, {"xoxp-"}, {"xoxa-"}, {"xoxs-"}, {"xoxr-"}, {"xapp-1-"},
        {"sk-ant-"}, {"sk-proj-"}, {"sk_live_"}, {"sk_test_"}, {"rk_live_"}, {"whsec_"}, {"nvapi-"},
        {"AIza"}, {"ya29.", "."}, {"GOCSPX-"}, {"dop_v1_"}, {"dckr_pat_"}, {"pypi-Ag"}, {"shpat_"},
        {"wandb_v1_"}, {"AGE-SECRET-KEY-"}, {"tskey-"}, {"eyJ", "."},
        {"AKIA", .run = 16}, {"ASIA", .run = 16}, {"hf_", .run = 16}, {"sk-", .run = 16},
        {"npm_", .run = 30}, {"gsk_", .run = 30}, {"xai-", .run = 30}, {"r8_", .run = 30},
        {"dapi", .run = 32}, {"hvs.", .run = 16}, {"SG.", ".", .run = 16},
        {"hooks.slack.com/services/", "/", .keeps_prefix = TRUE},
        {"discord.com/api/webhooks/", "/", .keeps_prefix = TRUE},
        {"api.telegram.org/bot", ":", .keeps_prefix = TRUE},
        /* clang-format on */
    };
    if (*text == '-' && g_str_has_prefix(text, "-----BEGIN "))
        return private_key_at(text);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        const char *prefix = shapes[i].prefix;
        if (text[0] != prefix[0] || text[1] != prefix[1] || !g_str_has_prefix(text, prefix))
            continue;
        const char *body = text + strlen(prefix), *end = body;
        size_t run = 0, longest_run = 0;
        for (; is_token_character(*end) || (*end && strchr(shapes[i].also ?: "", *end)); end++) {
            run = g_ascii_isalnum(*end) ? run + 1 : 0;
            longest_run = MAX(longest_run, run);
            if (end - body > LOOK_AHEAD && longest_run < shapes[i].run)
                break;
        }
        if (end - body >= MIN_BODY && longest_run >= shapes[i].run)
            return (TextSpan){shapes[i].keeps_prefix ? body : text, end};
    }
    return (TextSpan){text, text};
}

const Client secret_taking_clients[] = {
    {"mysql mysqladmin mysqldump mysqlimport mysqlshow mysqlcheck mysqlslap mysqlpump mysqlbinlog "
     "mysqlsh mariadb mariadb-admin mariadb-dump mariadb-slap 7z 7za 7zz rar unrar",
     "p", "", "", FLAG_VALUE_ATTACHED},
    {"curl", "uUE", "sSLfkviIgGjJlnNOqRZ46", "--user --proxy-user", FLAG_VALUE_WITH_USER},
    {"curl", "b", "sSLfkviI", "", FLAG_VALUE_ANYWHERE},
    {"redis-cli redis-benchmark valkey-cli valkey-benchmark keydb-cli memtier_benchmark", "a", "",
     "auth requirepass --authenticate", FLAG_VALUE_ANYWHERE},
    {"sshpass", "p", "v", "", FLAG_VALUE_ANYWHERE, .runs_another = TRUE},
    /* `login` is a subcommand of docker, podman, helm, az, oc and more. */
    {"login mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell twine "
     "beeline rabbitmqadmin",
     "p", "", "", FLAG_VALUE_ANYWHERE},
    {"sqlcmd bcp tsql ipmitool zip unzip mosquitto_pub mosquitto_sub", "P", "roq", "",
     FLAG_VALUE_ANYWHERE},
    {"ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami", "w", "x", "",
     FLAG_VALUE_ANYWHERE},
    {"smbclient rpcclient", "U", "", "--user", FLAG_VALUE_WITH_USER},
    {"lftp", "u", "", "", FLAG_VALUE_WITH_USER},
    {"http https xh hey", "a", "", "", FLAG_VALUE_WITH_USER},
    {"ab", "AP", "", "", FLAG_VALUE_WITH_USER},
    {"etcdctl", "", "", "--user", FLAG_VALUE_WITH_USER},
    {"openssl", "", "", "-k", FLAG_VALUE_ANYWHERE},
    {"ssh-keygen", "NP", "q", "", FLAG_VALUE_ANYWHERE},
    {"wandb vault", "", "", "login", FLAG_VALUE_ANYWHERE},
    {0},
};
