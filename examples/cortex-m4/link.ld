/* The Makefile gives the sizes, so a model that does not fit fails to link. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = flash_size
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = ram_size
}
ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    /* The stack comes first, so that it cannot grow into the workspace. */
    .stack (NOLOAD) : { stack_start = .; . += stack_size; stack_end = .; } > RAM
    .data : ALIGN(4) { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > RAM
    data_image = LOADADDR(.data);
}
