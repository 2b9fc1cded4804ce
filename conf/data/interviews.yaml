_target_: planum.studies.interviews.Interviews
manifest: null          # subject, label and any of audio, tract and face; null simulates a study
target: label
regression: false
query: null
simulated_query: null   # the query when there is no manifest
columns: {}
window_s: 5.0
windows_per_sample: 4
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
