_target_: nearest_mean.NearestMean
temperature: 1.0
