/* host CODE [LIBRARY]: a program that embeds Python, linked with it or loaded and unloaded twice.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#ifdef IS_LINKED
void Py_Initialize(void);
/* Using these copies them into the program. */
extern char PyCode_Type[], PyUnicode_Type[];
void *volatile used[3];
#endif

static void *python;
#define CALL(type, name, ...) ((type(*)())dlsym(python, #name))(__VA_ARGS__)

__attribute__((noinline)) void *run_script(void *code)
{
    int state = CALL(int, PyGILState_Ensure);
    CALL(int, PyRun_SimpleStringFlags, code, NULL);
    CALL(void, PyGILState_Release, state);
    return NULL;
}

__attribute__((noinline)) void work_afterwards(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
        for (volatile int i = 0; i < 10000; i++)
            ;
    }
}

int main(int count, char **words)
{
#ifdef IS_LINKED
    used[0] = PyCode_Type, used[1] = PyUnicode_Type, used[2] = (void *)Py_Initialize;
#endif
    for (int round = 0; round < 2; round++) {
        python = dlopen(count > 2 ? words[2] : NULL, RTLD_NOW | RTLD_LOCAL);
        CALL(void, Py_Initialize);
        void *main_state = CALL(void *, PyEval_SaveThread);
        pthread_t thread;
        pthread_create(&thread, NULL, run_script, words[1]);
        pthread_join(thread, NULL);
        CALL(void, PyEval_RestoreThread, main_state);
        CALL(void, Py_Finalize);
        dlclose(python);
        work_afterwards();
    }
    puts("done");
    return 0;
}
