_target_: planum.inversion.corpus.ParallelSpeech
manifest: null # subject, audio and ema, or a corpus's folder; null simulates a corpus
more: [] # further manifests or folders to pool
query: null
columns: {}
measured: true # false: the ema column is not read, and a teacher gives the targets
sensors: {UL: null, LL: null, TT: null, TB: null, TR: null, V: null} # a file's own names or channels
max_mismatch_s: 0.5 # between the lengths of an utterance's sound and sensors
