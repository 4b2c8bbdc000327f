#include "record/core/commands.h"

#include "base/command_line.h"
#include "base/launch_rank.h"
#include "base/mask.h"

/* The copy is what is split, since the program may still write to the original. */
static GStrv split_at_nuls(const char *shared, size_t size)
{
    g_autofree char *bytes = g_memdup2(shared, size);
    GPtrArray *words = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strnlen(bytes + at, size - at);
        g_ptr_array_add(words, g_strndup(bytes + at, length));
    }
    return (GStrv)g_ptr_array_free(words, FALSE);
}

static void add(Recording *recording, JournalCommand fields, const char *const *argv,
                gboolean is_cut)
{
    CommandLinesOption option = recording->options->command_lines;
    if (option == COMMAND_LINES_NONE || !*argv || !**argv)
        return;
    g_auto(GStrv) masked = option == COMMAND_LINES_FULL ? NULL : mask_arguments(argv);
    g_autofree char *joined = command_line_join(masked ? (const char *const *)masked : argv);
    g_autofree char *text = g_strconcat(joined, is_cut ? " ..." : "", NULL);
    journal_add(recording->journal, JOURNAL_Command, &fields, sizeof fields, text, strlen(text));
}

void commands_add(Recording *recording, JournalCommand fields, const char *words, size_t size,
                  gboolean is_cut)
{
    g_auto(GStrv) argv = split_at_nuls(words, size);
    add(recording, fields, (const char *const *)argv, is_cut);
}

static void add_rank(Recording *recording, guint32 pid, GStrv environment)
{
    LaunchRank given = launch_rank_of((const char *const *)environment);
    if (given.variable)
        JOURNAL_ADD_TEXT(recording->journal, Rank, given.variable, pid, given.rank);
}

void commands_add_launch(Recording *recording, guint32 pid, GStrv environment)
{
    add_rank(recording, pid, environment);
    add(recording, (JournalCommand){pid, 0, COMMAND_OF_LAUNCH},
        (const char *const *)recording->options->command, FALSE);
}

void commands_add_title(Recording *recording, guint32 pid, gint64 time, const char *title)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(title));
    add(recording, (JournalCommand){pid, time, COMMAND_OF_TITLE}, (const char *[]){trimmed, NULL},
        FALSE);
}

void commands_add_rank(Recording *recording, guint32 pid, const char *variables, size_t size)
{
    g_auto(GStrv) environment = split_at_nuls(variables, size);
    add_rank(recording, pid, environment);
}
