/* The input is what a program left in its ring. */
#include "own_process.h"
#include "record/sources/probes/decoder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Recording *recording = own_recording();
    /* So that small numbers are valid times, and the fuzzer gets past that check. */
    recording->clock.start_ticks = 0;
    recording->clock.start_ns = 0;
    recording->clock.latest_ticks = G_MAXUINT64 >> 8;
    /* The first byte opens the window late or not. */
    array_index(recording->window.stretches, Stretch, 0).open = size && data[0] & 1 ? 1000 : 0;

    /* Every interface is on, with the zeroed state that it has before `start`. */
    ApiRun run = {.any_on = TRUE};
    for (ApiId id = 0; id < API_COUNT; id++)
        run.runs[id] = traced_apis[id] ? g_malloc0(traced_apis[id]->run_size + 1) : NULL;
    ApiProcess process = {&run};
    Decoder decoder = {recording, {getpid(), getpid()}, {getpid(), getpid()}, .process = &process};
    decoder_run(&decoder, cursor_over(data, size));
    apis_end_thread(&decoder, G_MAXINT32);
    decoder_deinit(&decoder);
    apis_end_process(&process, recording, getpid(), G_MAXINT32);
    apis_finish(&run, recording);
    rows_flush(recording->rows);
    unwinding_end_pass(recording->unwinding);
    journal_flush(recording->journal);
    return 0;
}
