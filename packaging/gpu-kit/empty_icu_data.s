# ICU's data with no items, in place of 30 MiB of locales that the commands never read. NAME is ICU's symbol for it.
.section .rodata
.balign 16
.globl NAME
NAME:
    .short 32                       # The header's size.
    .byte 0xda, 0x27                # Its magic.
    .short 20, 0                    # The size of UDataInfo, which follows.
    .byte 0, 0, 2, 0                # Little-endian, ASCII, two bytes to a UChar.
    .ascii "ToCP"                   # A table of contents,
    .byte 1, 0, 0, 0                # of version 1,
    .zero 12
    .long 0                         # with no entries.
    .zero 28
.section .note.GNU-stack, "", @progbits
