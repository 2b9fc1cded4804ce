_target_: planum.studies.utterances.Utterances
manifest: null       # a table with subject, label and audio, or IEMOCAP's folder; null simulates
target: label
regression: false
query: null
columns: {}
centre: false        # subtract each speaker's own mean, where labels vary within a speaker
min_duration_s: 0.2  # a file with less sound than this is left out
window_s: null       # for views of tracks, such as tv; null fits it to the utterances
