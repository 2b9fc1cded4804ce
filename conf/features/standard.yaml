# The log spectrum at three delays: a seventh of the view's own, three sevenths, and the whole.
_target_: planum.views.features.TrackFeatures
form: spectra
scales: null
delay_shares: [0.14, 0.43, 1]
n_delays: 8
dither: 0.003 # of each window's standard deviation
glottal: true # tv also reads periodicity, aperiodicity and pitch
encoders:
  - {_target_: planum.encoders.spectrum.LogSpectrum, _partial_: true}
