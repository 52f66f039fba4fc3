# Writes a C file that includes the file `input` as the bytes of `symbol`. The hash makes the text
# change with the bytes, which compiler caches do not look at.
file(SHA256 "${input}" hash)
file(WRITE "${output}" "__attribute__((used)) static const char sha256[] = \"${hash}\";
__asm__(\".pushsection .rodata\\n.balign 64\\n.globl ${symbol}\\n.hidden ${symbol}\\n\"
        \"${symbol}:\\n.incbin \\\"${input}\\\"\\n.popsection\\n\");
")
