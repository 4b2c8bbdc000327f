/* NOLINTBEGIN(bugprone-suspicious-include): a probe is no library that a test could link. */
#include "probe/bytes.c"
#include "probe/nvtx/json.c"
#include "probe/nvtx/payloads.c"
#include "probe/nvtx/strings.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include <glib.h>
#include <math.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit/unit.h"

enum {
    ROUNDS = 3000,
    MOST_ENTRIES = 12,
};

void *weft_map_memory(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Random bytes point nowhere. */
size_t weft_read_memory(void *to G_GNUC_UNUSED, const void *from G_GNUC_UNUSED,
                        size_t size G_GNUC_UNUSED)
{
    return 0;
}

#define BELOW(limit) ((uint64_t)g_rand_int_range(chance, 0, limit))

static uint64_t random_schema(GRand *chance, uint64_t earlier)
{
    SchemaEntry entries[MOST_ENTRIES + 1] = {0};
    for (int i = 0; i < MOST_ENTRIES; i++)
        entries[i] = (SchemaEntry){BELOW(2) ? BELOW(1 << 11) : BELOW(4) << 4,
                                   BELOW(8) ? 1 + BELOW(BELOW(2) ? 27 : 81) : earlier,
                                   BELOW(2) ? "a \"name\"" : NULL,
                                   .length = BELOW(20) ? BELOW(20) : -BELOW(3),
                                   .offset = BELOW(4)    ? 0
                                             : BELOW(20) ? BELOW(600)
                                                         : -BELOW(9)};
    return PayloadSchemaRegister(
        NULL, &(SchemaAttributes){SCHEMA_HAS_SIZE | SCHEMA_HAS_ALIGNMENT, .type = 1 + BELOW(3),
                                  .entries = entries, .size = BELOW(64), .alignment = BELOW(5)});
}

/* The payload ends where a page that cannot be read begins. */
TEST(any_schema_and_bytes_give_json_and_read_no_further_than_the_payload)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    size_t page = getpagesize();
    uint8_t *end = (uint8_t *)weft_map_memory(2 * page) + page;
    assert_int_equal(mprotect(end, page, PROT_NONE), 0);
    sqlite3 *db = NULL;
    sqlite3_stmt *is_valid = NULL;
    sqlite3_open(":memory:", &db);
    sqlite3_prepare_v2(db, "SELECT json_valid(?)", -1, &is_valid, NULL);
    uint64_t schema = 1, described = 0, cut = 0;
    for (int round = 0; round < ROUNDS; round++) {
        schema = random_schema(chance, schema);
        size_t size = BELOW(600);
        for (uint8_t *byte = end - size; byte < end; byte++)
            *byte = BELOW(3) ? BELOW(256) : 0;
        PayloadData twice[] = {{schema, size, end - size}, {schema, size, end - size}};
        PayloadText text;
        payloads_describe(NULL, twice, 1 + BELOW(2), &text);
        assert_true(strlen(text.json) < sizeof text.json && strlen(text.name) < sizeof text.name);
        sqlite3_bind_text(is_valid, 1, text.json, -1, NULL);
        sqlite3_step(is_valid);
        assert_true(!*text.json || sqlite3_column_int(is_valid, 0));
        sqlite3_reset(is_valid);
        described += *text.json != '\0';
        cut += strstr(text.json, "...") != NULL;
    }
    assert_true(described > ROUNDS / 2 && cut > 0);
    sqlite3_finalize(is_valid);
    sqlite3_close(db);
}

TEST(reals_read_back_to_fifteen_digits)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        double number = g_rand_double_range(chance, -1, 1) *
                        pow(10, (double)BELOW(round % 2 ? 600 : 40) - (round % 2 ? 300 : 20));
        char text[64] = {0};
        json_real(&(Json){text, text + sizeof text - 1}, number, 15);
        assert_true(fabs(g_ascii_strtod(text, NULL) - number) <= fabs(number) * 6e-15);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_schema_and_bytes_give_json_and_read_no_further_than_the_payload),
        cmocka_unit_test(reals_read_back_to_fifteen_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
