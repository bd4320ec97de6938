/* FLASH_BYTES and RAM_BYTES come from --defsym. The emulator loads the image into RAM, as a camera would. */
MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = FLASH_BYTES  RAM (rw) : ORIGIN = 0x20000000, LENGTH = RAM_BYTES }
ENTRY(reset)
SECTIONS {
    .text : { LONG(ORIGIN(RAM) + LENGTH(RAM)) LONG(reset | 1) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { *(.data*) } > RAM
    .bss : { *(.bss*) *(COMMON) . = ALIGN(4); end_of_data = .; . += 2K; /* the stack */ } > RAM
}
