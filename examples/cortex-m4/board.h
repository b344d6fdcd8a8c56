/* All that main.c needs from the board. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

int board_read(void *row, size_t size); /* 0 when there are no more rows */
void board_write(const void *report, size_t size);
uint32_t board_ticks(void);
uint32_t board_stack_used(void); /* the most bytes so far */

#endif
