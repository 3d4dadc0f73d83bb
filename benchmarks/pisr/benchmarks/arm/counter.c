/* A QEMU plugin that counts the instructions of the guest's main thread. Whenever the guest
 * calls getppid, it adds the count so far to the file named by its one argument, counts=FILE.
 * No QEMU package ships the plugin header, so the few functions in use are declared here. The
 * build defines PLUGIN_VERSION. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct block;
typedef void on_translate(uint64_t id, struct block *block);
typedef void on_execute(unsigned cpu, void *data);
typedef void on_syscall(uint64_t id, unsigned cpu, int64_t number, uint64_t, uint64_t, uint64_t,
                        uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, on_translate *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, on_execute *, int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, on_syscall *callback);
size_t qemu_plugin_tb_n_insns(const struct block *block);

enum { AARCH64_GETPPID = 173 };

int qemu_plugin_version = PLUGIN_VERSION;
static uint64_t executed;
static FILE *counts;

static void count(unsigned cpu, void *length) {
    if (cpu == 0) executed += (uintptr_t)length;
}

static void watch(uint64_t id, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, count, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void mark(uint64_t id, unsigned cpu, int64_t number, uint64_t a, uint64_t b, uint64_t c,
                 uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h) {
    if (number != AARCH64_GETPPID) return;
    fprintf(counts, "%" PRIu64 "\n", executed);
    fflush(counts);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    if (argc != 1 || !(counts = fopen(argv[0] + strlen("counts="), "w"))) return 1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, watch);
    qemu_plugin_register_vcpu_syscall_cb(id, mark);
    return 0;
}
