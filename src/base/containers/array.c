#include "base/containers/array.h"

#include <unistd.h>

#include "base/message.h"

Array *array_borrow(const void *elements, guint count, size_t element_size)
{
    Array *array = g_new(Array, 1);
    *array = (Array){(char *)elements, count, 0, element_size, 1};
    return array;
}

Array *array_new(size_t element_size)
{
    return array_borrow(NULL, 0, element_size);
}

Array *array_sized_new(size_t element_size, guint capacity)
{
    Array *array = array_new(element_size);
    array_reserve(array, capacity);
    return array;
}

Array *array_copy(const Array *array)
{
    Array *copy = array_sized_new(array->element_size, array->len);
    array_append(copy, array->data, array->len);
    return copy;
}

Array *array_ref(Array *array)
{
    g_atomic_int_inc(&array->references);
    return array;
}

static char *element_at(const Array *array, size_t position)
{
    return array->data + position * array->element_size;
}

static void clear_elements(Array *array, guint first, guint count)
{
    for (guint i = 0; array->clear_element && i < count; i++)
        array->clear_element(element_at(array, first + i));
}

void array_unref(Array *array)
{
    if (!array || !g_atomic_int_dec_and_test(&array->references))
        return;
    clear_elements(array, 0, array->len);
    if (array->capacity)
        bulk_free(array->data);
    g_free(array);
}

static void set_capacity(Array *array, size_t capacity)
{
    array->capacity = MIN(capacity, G_MAXUINT - 1);
    array->data = (array->is_lasting ? bulk_resize_lasting : bulk_resize)(
        array->data, (size_t)array->capacity * array->element_size);
}

void array_reserve(Array *array, size_t capacity)
{
    if (capacity > array->capacity)
        set_capacity(array, capacity);
}

void array_grow(Array *array, size_t more)
{
    if (array->len + more >= G_MAXUINT) {
        message("cannot hold over 4 billion events of one kind");
        _exit(EXIT_FAILURE);
    }
    array_reserve(array, bulk_grown_count(array->len + more, array->element_size));
}

void array_trim(Array *array)
{
    if (array->len && array->len < array->capacity)
        set_capacity(array, array->len);
}

Array *array_append(Array *array, const void *elements, guint count)
{
    if (count)
        memcpy(array_extend(array, count), elements, (size_t)count * array->element_size);
    return array;
}

void array_insert(Array *array, guint position, const void *elements, guint count)
{
    size_t size = array->element_size, after = array->len - position;
    if (!count)
        return;
    array_extend(array, count);
    memmove(element_at(array, position + count), element_at(array, position), after * size);
    memcpy(element_at(array, position), elements, count * size);
}

void array_remove(Array *array, guint position, guint count)
{
    if (!count)
        return;
    clear_elements(array, position, count);
    array->len -= count;
    memmove(element_at(array, position), element_at(array, position + count),
            (size_t)(array->len - position) * array->element_size);
}

void array_remove_unordered(Array *array, guint position)
{
    clear_elements(array, position, 1);
    memmove(element_at(array, position), element_at(array, --array->len), array->element_size);
}

Array *array_set_size(Array *array, guint length)
{
    if (length > array->len) {
        size_t more = length - array->len;
        memset(array_extend(array, more), 0, more * array->element_size);
    } else {
        clear_elements(array, length, array->len - length);
        array->len = length;
    }
    return array;
}
