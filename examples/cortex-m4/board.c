/* Arm's MPS2 board with a Cortex-M4 (AN386). In place of sensors it reads the host's file rows.bin, and it
 * reports to answers.bin, both through semihosting. */
#include "board.h"

#include <string.h>

#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define TIMER ((volatile uint32_t *)0x40000000) /* counts down at 25 MHz */
#define UNTOUCHED 0xA5C3A5C3

enum { TIMER_CONTROL, TIMER_VALUE, TIMER_RELOAD };
enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_READ = 0x06, SYS_EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, FINISHED = 0x20026, FAILED = 0x20023 };

extern uint32_t stack_start[], stack_end[], data_image[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);
void reset(void);

static int rows, answers;

static int ask_host(int operation, uintptr_t argument) {
    register int r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void fail(void) {
    for (;;) ask_host(SYS_EXIT, FAILED);
}

static int open_file(const char *name, int mode) {
    const int file = ask_host(SYS_OPEN, (uintptr_t)(uintptr_t[]){(uintptr_t)name, mode, strlen(name)});
    if (file < 0) fail();
    return file;
}

int board_read(void *row, size_t size) {
    return ask_host(SYS_READ, (uintptr_t)(uintptr_t[]){rows, (uintptr_t)row, size}) == 0;
}

void board_write(const void *report, size_t size) {
    if (ask_host(SYS_WRITE, (uintptr_t)(uintptr_t[]){answers, (uintptr_t)report, size})) fail();
}

uint32_t board_ticks(void) { return ~TIMER[TIMER_VALUE]; }

uint32_t board_stack_used(void) {
    const uint32_t *word = stack_start;
    if (*word != UNTOUCHED) fail(); /* it has overflowed */
    while (*word == UNTOUCHED) word++;
    return (uintptr_t)stack_end - (uintptr_t)word;
}

void reset(void) {
    CPACR |= 0xFu << 20; /* turn on the floating-point unit */
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (volatile uint32_t *word = stack_start; word < top; word++) *word = UNTOUCHED;
    TIMER[TIMER_RELOAD] = TIMER[TIMER_VALUE] = UINT32_MAX;
    TIMER[TIMER_CONTROL] = 1;
    rows = open_file("rows.bin", READ_BINARY);
    answers = open_file("answers.bin", WRITE_BINARY);
    ask_host(SYS_EXIT, main() ? FAILED : FINISHED);
}

/* Any other fault that has no handler becomes a hard fault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_end, reset, fail, fail};
