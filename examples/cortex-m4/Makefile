# Firmware for the model in model.h. `make run` answers rows.bin under QEMU, into answers.bin.
FLASH = 64K
RAM = 16K
STACK = 1K
OPTIMISE = -Os

CPU = -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16
CFLAGS = -std=c99 $(OPTIMISE) -Wall -Wextra -Werror -ffunction-sections -fdata-sections
SIZES = -Wl,--defsym=flash_size=$(FLASH),--defsym=ram_size=$(RAM),--defsym=stack_size=$(STACK)
LDFLAGS = --specs=nano.specs -nostartfiles -Wl,--gc-sections $(SIZES) -T link.ld

firmware.elf: main.c board.c board.h model.h link.ld Makefile
	arm-none-eabi-gcc $(CPU) $(CFLAGS) $(LDFLAGS) main.c board.c -lm -o $@

# With -icount each instruction takes 2^7 ns, so the board's timer counts instructions.
run: firmware.elf
	qemu-system-arm -M mps2-an386 -display none -serial none -monitor none -nic none -icount shift=7 \
	    -semihosting-config enable=on,target=native -kernel $<

.PHONY: run
