/* Passes for the Python whose version is VERSION, but has none of its structures. */
#include <pthread.h>
#include <time.h>

#ifndef VERSION
#define VERSION "3.8.0"
#endif

struct {
    _Alignas(8) int is_initialized;
    pthread_key_t key;
    char rest[4096];
} _PyRuntime;
char PyCode_Type[512], PyUnicode_Type[512], PyType_Type[512];

const char *Py_GetVersion(void)
{
    return VERSION " (main)";
}

int main(void)
{
    pthread_key_create(&_PyRuntime.key, NULL);
    pthread_setspecific(_PyRuntime.key, _PyRuntime.rest);
    while (clock() < CLOCKS_PER_SEC / 20)
        ;
    return 0;
}
