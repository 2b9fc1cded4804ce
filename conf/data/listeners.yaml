_target_: planum.studies.listeners.Listeners
manifest: null       # a table with image, or with bold and events, or an fMRIPrep folder; null simulates
target: label        # for runs, the events' trial_type
regression: false
query: null
columns: {}
centre: false        # subtract each person's own mean, where labels vary within a person
across_listeners: false  # for runs: one model for everyone, with people held out

regions: [temporal, frontal, parietal, occipital]  # lobes, names in the atlas, all, brain, or mask files
atlas: null          # an image of numbered regions; null has Nilearn download AAL
atlas_names: null    # its table of regions; null takes the one beside it
lobes: null          # a table of region and lobe; null takes planum/io/lobes.tsv

hrf_delay_s: 5.0
frame_s: 1.0         # scans are interpolated to this step
tr_s: null           # null takes the sidecar's, else the header's
slice_time: null     # the reference of slice-time correction, as a share of the TR; null: the sidecar's
removed_scans: 0     # deleted from the files' start, although the onsets count them
skip_scans: 0        # still in the files, and to be ignored
high_pass_s: 128.0   # null removes only the linear trend
confounds: null      # columns to regress out; null takes head motion, CSF and white matter
clean_by_fold: true  # a fold's training scans are cleaned without its held-out ones

window_s: null       # for views of tracks in the stimuli, such as tv; null fits it to them

space: null          # which of an fMRIPrep folder's spaces; null takes the MNI one
bids_dir: null       # the raw data set, with the events

simulation:          # two cohorts of this size
  _target_: planum.studies.listeners.Simulation
  listeners: 3
  utterances: 48
  runs: 3
  voxel_mm: 8.0
  seed: 0
