/*
 * The growing array. It is used as a GArray is, but its memory is bulk.h's, so it may lie on disk,
 * and adding an element is no call.
 */
#pragma once

#include <string.h>

#include "base/bulk.h"

typedef struct {
    char *data; /* NULL until it has had an element */
    guint len;
    guint capacity; /* 0 if `data` is borrowed */
    guint element_size;
    gint references;
    gboolean is_lasting; /* as for bulk_resize_lasting */
    GDestroyNotify clear_element;
} Array;

Array *array_new(size_t element_size);
Array *array_sized_new(size_t element_size, guint capacity);
/* For reading elements that lie elsewhere, and that outlive it. */
Array *array_borrow(const void *elements, guint count, size_t element_size);
/* The elements are copied as bytes. */
Array *array_copy(const Array *array);
Array *array_ref(Array *array);
void array_unref(Array *array);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Array, array_unref)

/* It is called with the address of each element that is removed, or left at the end. */
static inline void array_set_clear_func(Array *array, GDestroyNotify clear_element)
{
    array->clear_element = clear_element;
}

#define array_index(array, Type, position) (((Type *)(void *)(array)->data)[position])

#define foreach(Type, item, array) \
    for (__typeof__(Type) *item = (void *)(array)->data, \
                          *item##_end = item ? item + (array)->len : NULL; \
         item != item##_end; item++)

/* Makes room for exactly so many elements in all, unless there is more. */
void array_reserve(Array *array, size_t capacity);
void array_grow(Array *array, size_t more);
/* Gives back the room that it does not use. */
void array_trim(Array *array);

/* The address of `count` more elements, whose values are not set. */
static inline void *array_extend(Array *array, size_t count)
{
    if (G_UNLIKELY(array->len + count > array->capacity))
        array_grow(array, count);
    char *first = array->data + (size_t)array->len * array->element_size;
    array->len += count;
    return first;
}

/* These two return the array. `value` must have the type of the elements. */
#define array_add(array, value) array_add_sized(array, &(value), sizeof(value))
Array *array_append(Array *array, const void *elements, guint count);

G_ALWAYS_INLINE static inline Array *array_add_sized(Array *array, const void *element, size_t size)
{
    memcpy(array_extend(array, 1), element, size);
    return array;
}

void array_insert(Array *array, guint position, const void *elements, guint count);
void array_remove(Array *array, guint position, guint count);
/* The last element takes its place. */
void array_remove_unordered(Array *array, guint position);
/* New elements are zeros. Returns the array. */
Array *array_set_size(Array *array, guint length);

/* The element at that position, to which the array grows if need be. Valid until it next grows. */
static inline void *array_slot(Array *array, guint32 position)
{
    if (G_UNLIKELY(position >= array->len))
        array_set_size(array, position + 1);
    return array->data + (size_t)position * array->element_size;
}
