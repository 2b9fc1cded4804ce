_target_: planum.studies.interviews.Interviews
manifest: null          # subject, label and any of audio, tract and face; null simulates a study
target: label
regression: false
query: null
simulated_query: null   # the query when there is no manifest
columns: {}
centre: false           # subtract each person's own mean, where labels vary within a person
window_s: null          # 5; with both null, samples are fitted to recordings too short for that
windows_per_sample: null  # 4
by_task: null           # score a task column's tasks apart; null does so where there are several
max_unreadable: 0       # rows with a missing or unreadable file that may be left out
whole_turns: false      # true: a sample per turn longer than window_s, which measures its length
single_speaker: false   # true: recordings of over three minutes need no turns
cut_silences: true      # find the speech in audio that has no turns
max_pause_s: 0.4        # a shorter pause does not end a turn
max_gap_s: 0.3          # shorter losses of tracking are bridged
max_mismatch_s: 2.0     # between the lengths of a recording's files
channel: null           # of the audio, from 1; null mixes them
face_rate_hz: null      # for face files whose timestamps are absent or absurd
equalise: null          # hide the frame rate; null does so where rates differ
tables: []              # further manifest columns of tables with a time column
