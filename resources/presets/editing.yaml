# The layers that only reference images reach, by preset. A run that teaches an edit adds them to the preset's group.
flux3: &flux3 "transformer.mode_blocks.image_cond.*"
flux3-distilled: *flux3
