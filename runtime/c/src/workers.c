/* Share an image's tiles between threads, which last for one call. */
#include <pthread.h>

#include "upscaler.h"

typedef struct {
    const job *job;
    const changes *changed;
    grid tiles;
    int next;
} queue;

typedef struct {
    queue *queue;
    worker *worker;
    pthread_t thread;
    pisr_status status;
    pisr_error error;
} task;

static pisr_status run_tile(task *self, tile part, int size) {
    return pisr_job_run_tile(self->queue->job, part, self->worker->engines[size],
                             &self->worker->spare, &self->error);
}

static bool has_changed(const queue *work, tile part) {
    return !is_empty(pisr_changed_area(work->changed, part.core, work->job->reach));
}

/* Run the changed parts of a large tile as small ones, if that is cheaper. */
static pisr_status run_changes(task *self, tile large) {
    const queue *work = self->queue;
    large.core = pisr_changed_area(work->changed, large.core, work->job->reach);
    if (is_empty(large.core)) return PISR_OK;
    const grid small = pisr_small_tiles(&work->job->rules, large.core);
    int count = 0;
    for (int i = 0; i < tile_count(&small); i++) count += has_changed(work, pisr_tile(&small, i));
    if (count * pisr_tile_cost(&small) >= pisr_tile_cost(&work->tiles))
        return run_tile(self, large, LARGE);
    pisr_status status = PISR_OK;
    for (int i = 0; i < tile_count(&small) && !status; i++)
        if (has_changed(work, pisr_tile(&small, i)))
            status = run_tile(self, pisr_tile(&small, i), SMALL);
    return status;
}

static void *run_task(void *argument) {
    task *self = argument;
    queue *work = self->queue;
    while (!self->status) {
        const int index = __atomic_fetch_add(&work->next, 1, __ATOMIC_RELAXED);
        if (index >= tile_count(&work->tiles)) break;
        const tile part = pisr_tile(&work->tiles, index);
        self->status = work->changed ? run_changes(self, part) : run_tile(self, part, LARGE);
    }
    return NULL;
}

pisr_status pisr_run(pisr_upscaler *upscaler, rect area, const changes *changed,
                     pisr_error *error) {
    const job *job = &upscaler->job;
    queue work = {job, changed, pisr_large_tiles(&job->rules, area, upscaler->threads), 0};
    const int count = min(upscaler->threads, tile_count(&work.tiles));
    task tasks[count];
    pisr_status status = PISR_OK;
    for (int i = 0; i < count; i++) {
        tasks[i] = (task){.queue = &work, .worker = &upscaler->workers[i]};
        for (int size = LARGE; job->runs_network && size <= (changed ? SMALL : LARGE); size++) {
            pisr_engine **engine = &tasks[i].worker->engines[size];
            if (!*engine)
                status = pisr_engine_open(upscaler->bytes, upscaler->size, &job->model, "the model",
                                          upscaler->litert_path, engine, error);
            if (status) return status;
        }
    }
    int started = 1; /* if no more can start, those that did take all the tiles */
    while (started < count &&
           !pthread_create(&tasks[started].thread, NULL, run_task, &tasks[started]))
        started++;
    run_task(&tasks[0]);
    for (int i = 0; i < started; i++) {
        if (i) pthread_join(tasks[i].thread, NULL);
        if (!tasks[i].status) continue;
        status = tasks[i].status;
        if (error) *error = tasks[i].error;
    }
    return status;
}
