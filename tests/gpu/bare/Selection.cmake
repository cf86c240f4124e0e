# The engine's files that the bare build takes. The patterns fit both sources and their objects.
set(bare_trainer adafactor adamw errors example faults gradient_sum learner momentum moving_average objective optimizer
                 prodigy schedule_free self_test step trial)
list(JOIN bare_trainer "|" bare_trainer)
set(bare_taken "(engine|dir|dir/[.])/((core|formats|compute|models)/|(recipe/methods|session/doctor|session/versions|train/(${bare_trainer}))[.])")
set(bare_left_out "(_plugin|/event_file)[.]cpp")
