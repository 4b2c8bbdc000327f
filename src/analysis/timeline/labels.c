#include "analysis/timeline/labels.h"

Labels *labels_new(void)
{
    return g_memdup2(&(Labels){array_new(sizeof(Label)), array_new(sizeof(guint64))},
                     sizeof(Labels));
}

void labels_free(Labels *labels)
{
    array_unref(labels->list);
    array_unref(labels->names);
    g_free(labels);
}

void archive_labels(Archive *archive, Labels **labels)
{
    if (archive_is_reading(archive))
        *labels = g_new0(Labels, 1);
    archive_array(archive, &(*labels)->list, sizeof(Label));
    archive_array(archive, &(*labels)->names, sizeof(guint64));
}

/* Without the digits, so that "step 1" and "step 2" get one colour. */
static guint16 hash_name(const char *name)
{
    guint32 hash = 0;
    for (; *name; name++)
        hash = g_ascii_isdigit(*name) ? hash : (hash + (guint8)*name) * 0x9e3779b1;
    return hash >> 16;
}

guint32 labels_add(Labels *labels, const TimedTable *table, const char *name, gint32 color)
{
    Label label = {labels->names->len, table->number, hash_name(name), color};
    size_t length = strlen(name), word_count = length / sizeof(guint64) + 1;
    guint64 *words = array_extend(labels->names, word_count);
    words[word_count - 1] = 0;
    memcpy(words, name, length + 1);
    array_add(labels->list, label);
    return labels->list->len - 1;
}

guint32 labels_take(Labels *labels, Labels *more)
{
    guint32 first = labels->list->len;
    if (!first) {
        Labels empty = *labels;
        *labels = *more;
        *more = empty;
    }
    foreach(Label, label, more->list) label->name += labels->names->len;
    array_append(labels->list, more->list->data, more->list->len);
    array_append(labels->names, more->names->data, more->names->len);
    labels_free(more);
    return first;
}
